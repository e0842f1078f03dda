/** What each setting of a site opens to the executables that use it. @module */
import { DEFAULTS, placesOf, type SiteFile } from "./file.ts";
import {
  CA_FILE,
  KMS_FOLDER,
  type Login,
  managerFiles,
  REGISTRY_FILES,
  REQUEST_FOLDER,
} from "./site.ts";

export interface Reach {
  read?: string[];
  write?: string[];
  net?: string[];
}

const inConfig = (site: SiteFile, ...names: string[]) =>
  names.map((name) => `${placesOf(site).folders.config}/${name}`);

/** Every login but the owner's. */
const ROLES: Login[] = [
  "admin",
  "runtime",
  "key-gc",
  "worker-manager",
  "worker-executor",
  "package-manager",
  "package-executor",
  "output-app",
  "output-gc",
  "output-retire",
];

/** Without its port, a host would be open on every port. */
const httpsHost = (host: string) => /:\d+$/.test(host) ? host : `${host}:443`;

export function database(site: SiteFile, role: Login): Reach {
  const servers = site.postgres?.hosts ?? DEFAULTS.postgres;
  const sockets = servers.filter((server) => server.startsWith("/"));
  return {
    read: inConfig(site, `${role}.url`, CA_FILE),
    write: sockets,
    net: servers.map((server) => sockets.includes(server) ? `unix:${server}` : server),
  };
}

function manager(site: SiteFile, kind: "worker" | "package"): Reach | undefined {
  const listen = site.managers?.[kind]?.listen;
  if (listen) return { read: inConfig(site, ...Object.values(managerFiles(kind))), net: [listen] };
}

export const REACH = {
  "gate": ({ gate }) => ({ net: [gate?.listen ?? DEFAULTS.gate] }),
  "kubernetes": ({ kubernetes }) =>
    kubernetes ? { read: [kubernetes.account ?? DEFAULTS.account], net: kubernetes.servers } : {},
  "worker-manager": (site) => manager(site, "worker"),
  "package-manager": (site) => manager(site, "package"),
  "keysets": (site) => ({
    read: inConfig(site, managerFiles("worker").keyset, managerFiles("package").keyset),
  }),
  "connections": (site) => ({ read: inConfig(site, ...ROLES.map((role) => `${role}.url`)) }),
  "managers": (site) => ({
    read: inConfig(site, REQUEST_FOLDER),
    net: Object.values(site.managers ?? {}).map(({ listen, address }) => address ?? listen),
  }),
  "logins": (site) => ({
    write: inConfig(site, REQUEST_FOLDER),
    net: Object.values(site.managers ?? {}).flatMap(({ login }) =>
      login ? [...login.hosts ?? [], httpsHost(new URL(login.issuer).host)] : []
    ),
  }),
  "registries": (site) => ({
    read: inConfig(site, ...Object.values(REGISTRY_FILES)),
    net: Object.entries(site.registries ?? {})
      .flatMap(([host, { auth = [], blobs = [] }]) => [host, ...auth, ...blobs]).map(httpsHost),
  }),
  "kms": (site) =>
    (site.outputs?.adapter ?? DEFAULTS.adapter) === "files"
      ? { write: [placesOf(site).folders["output-keys"]] }
      : { read: inConfig(site, KMS_FOLDER), net: site.outputs?.hosts },
} satisfies Record<string, (site: SiteFile) => Reach | undefined>;
