import type { Address } from "../platform/address.ts";
import type { Folders, SiteFile } from "./file.ts";

/** Who an executable is on PostgreSQL. Its connection file is `NAME.url` in the config folder. */
export type Login =
  | "owner"
  | "admin"
  | "runtime"
  | "key-gc"
  | `${"worker" | "package"}-${"manager" | "executor"}`
  | `output-${"app" | "gc" | "retire"}`;

/** In the config folder: whom to trust for PostgreSQL, in the place of the public authorities. */
export const CA_FILE = "postgres-ca.pem";

/** Where a home is, and what its executables may reach, with every default filled in. */
export interface Site {
  /** The same as it was written. Grants are made from this. */
  file: SiteFile;
  /** Where a stock build found it. */
  path?: string | null;
  folders: Folders;
  gate: Address;
  postgres: { hosts: Address[]; timeout: number };
  sqlite: { journal: "wal" | "rollback" };
  /** The folders in which Workers' token files may lie. */
  workers: string[];
  kubernetes?: KubernetesSite;
  managers: { worker?: ManagerSite; package?: ManagerSite };
  /** For each registry, the other hosts that it may send a client to. */
  registries: Record<string, { auth: string[]; blobs: string[] }>;
  outputs: OutputsSite;
}

export interface OutputsSite {
  /** `files`, `vault`, or the path of a module. */
  adapter: string;
  hosts: Address[];
  settings: Record<string, string>;
}

export interface ManagerSite {
  listen: Address;
  /** Where clients reach it. */
  address: Address;
  quota: number;
  clientCertificates: boolean;
  login?: LoginSite;
}

/** In the config folder. */
export function managerFiles(
  kind: keyof Site["managers"],
): Record<"certificate" | "key" | "clients" | "keyset", string> {
  const name = `${kind}-manager`;
  return {
    certificate: `${name}.crt`,
    key: `${name}.key`,
    clients: `${name}-clients.pem`,
    keyset: `${name}-keyset.json`,
  };
}

export interface LoginSite {
  issuer: string;
  clientId: string;
  parameters: Record<string, string>;
  token: "id_token" | "access_token";
  /** Of the provider's endpoints, beside the issuer's own. */
  hosts: Address[];
}

/** In the config folder. */
export const [REQUEST_FOLDER, KMS_FOLDER] = ["request", "kms"];
export const REGISTRY_FILES = {
  ca: "registry-ca.pem",
  logins: "registries.json",
  trust: "publishers.json",
};

export interface KubernetesSite {
  /** Tells this cluster from any other that uses the same database. */
  name: string;
  servers: Address[];
  /** The folder with a ServiceAccount's `token` and `ca.crt`. */
  account: string;
  stageNamespace: string;
  packageNamespace: string;
  /** API groups of add-ons that give every account rights, which the executor is to overlook. */
  openGroups: string[];
}

/** The part of a site that an edge home needs. */
export type EdgeSite = Pick<Site, "folders" | "sqlite">;

/** The part that a cluster needs. The library has no list of hosts: its program's grants are that. */
export interface ClusterSite {
  folders: Site["folders"];
  postgres: { hosts?: Address[]; timeout: number };
}

/** The journal of endings, and the note that says how far it should go. */
export function endingsPaths(
  { backup, keyring }: Site["folders"],
): { journal: string; note: string } {
  return { journal: `${backup}/endings`, note: `${keyring}/.endings` };
}

/** Declared by a pinned build in front of its bundle, or set by a stock one as it starts. */
declare const PEPPERMILL_SITE: Site;

export function currentSite(): Site {
  return PEPPERMILL_SITE;
}
