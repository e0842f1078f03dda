/** What each setting of a site opens to the executables that use it. @module */
import { formatAddress } from "../platform/address.ts";
import {
  CA_FILE,
  KMS_FOLDER,
  type Login,
  managerFiles,
  REGISTRY_FILES,
  REQUEST_FOLDER,
  type Site,
} from "./site.ts";

/** What may be written may also be read. */
export interface Grants {
  read?: string[];
  write?: string[];
  net?: string[];
}

const inConfig = (site: Site, ...names: string[]) =>
  names.map((name) => `${site.folders.config}/${name}`);

/** Without its port, a host would be open on every port. */
const httpsHost = (host: string) => /:\d+$/.test(host) ? host : `${host}:443`;

export function database(site: Site, role: Login): Grants {
  const servers = site.postgres.hosts.map(formatAddress);
  const sockets = servers.filter((server) => server.startsWith("/"));
  return {
    read: inConfig(site, `${role}.url`, CA_FILE),
    write: sockets,
    net: servers.map((server) => sockets.includes(server) ? `unix:${server}` : server),
  };
}

function manager(site: Site, kind: keyof Site["managers"]): Grants | undefined {
  const settings = site.managers[kind];
  return settings &&
    {
      read: inConfig(site, ...Object.values(managerFiles(kind))),
      net: [formatAddress(settings.listen)],
    };
}

export const REACH = {
  "gate": (site) => ({ net: [formatAddress(site.gate)] }),
  "kubernetes": ({ kubernetes }) =>
    kubernetes ? { read: [kubernetes.account], net: kubernetes.servers.map(formatAddress) } : {},
  "worker-manager": (site) => manager(site, "worker"),
  "package-manager": (site) => manager(site, "package"),
  "managers": (site) => ({
    write: inConfig(site, REQUEST_FOLDER),
    net: Object.values(site.managers).flatMap(({ address, login }) => [
      ...[address, ...login?.hosts ?? []].map(formatAddress),
      ...login ? [httpsHost(new URL(login.issuer).host)] : [],
    ]),
  }),
  "registries": (site) => ({
    read: inConfig(site, ...Object.values(REGISTRY_FILES)),
    net: Object.entries(site.registries).flatMap((
      [host, { auth, blobs }],
    ) => [host, ...auth, ...blobs]).map(httpsHost),
  }),
  "kms": (site) =>
    site.outputs.adapter === "files"
      ? { write: [site.folders["output-keys"]] }
      : { read: inConfig(site, KMS_FOLDER), net: site.outputs.hosts.map(formatAddress) },
} satisfies Record<string, (site: Site) => Grants | undefined>;
