/** The one table of executables and their permissions. Builds, tests and docs all read it. @module */
import { CA_FILE, type Folder, formatAddress, type Site } from "../../src/core/site.ts";
import type { Login } from "../../src/postgres/roles.ts";

export interface Executable {
  job: string;
  /** Folders that it may only read. */
  reads: Folder[];
  /** Folders that it may read and write. */
  writes: (Folder | "workers")[];
  /** Addresses of the site that it may use. */
  net: ("gate" | "kubernetes")[];
  /** Who it is on the site's PostgreSQL. It may read that connection file, and no other. */
  role?: Login;
}

export const EXECUTABLES: Record<string, Executable> = {
  "peppermill": {
    job: "Issues, rotates, rolls over, imports, backs up",
    reads: ["import", "usage"],
    writes: ["keyring", "backup", "state", "outbox"],
    net: [],
  },
  "peppermill-gate": {
    job: "Verifies tokens for proxies and services",
    reads: ["keyring", "state"],
    writes: ["usage"],
    net: ["gate"],
  },
  "peppermill-gc": {
    job: "Destroys retired peppers, compacts acknowledgements",
    reads: [],
    writes: ["keyring", "backup", "state"],
    net: [],
  },
  "peppermill-setup": {
    job: "Makes a cluster's schema, roles, projects and role bindings",
    reads: [],
    writes: ["config"],
    net: [],
    role: "owner",
  },
  "peppermill-admin": {
    job: "The commands of `peppermill`, on a cluster",
    reads: ["import"],
    writes: ["keyring", "backup", "outbox"],
    net: [],
    role: "admin",
  },
  "peppermill-cluster-gate": {
    job: "The gate, on a cluster",
    reads: ["keyring"],
    writes: [],
    net: ["gate"],
    role: "runtime",
  },
  "peppermill-cluster-gc": {
    job: "`peppermill-gc`, on a cluster",
    reads: [],
    writes: ["keyring", "backup"],
    net: [],
    role: "key-gc",
  },
  "peppermill-deliver": {
    job: "Delivers Workers' credentials to files and Secrets",
    reads: ["keyring"],
    writes: ["stages", "workers"],
    net: ["kubernetes"],
    role: "admin",
  },
};

/** Left alone, V8's helper threads and young generation take tens of MiB, and gain nothing here. */
const V8_BRIEF = ["--single-threaded", "--max-semi-space-size=4"];

/** A gate's heap is small, and its garbage dies young. The last two would each let garbage pile up. */
const V8_RESIDENT = [
  "--single-threaded",
  "--max-semi-space-size=2",
  "--no-incremental-marking",
  "--no-allocation-site-pretenuring",
];

/** The flags that confine an executable, the same for `deno run` and `deno compile`. */
export function denoFlags(name: string, site: Site): string[] {
  const { reads, writes, net, role } = EXECUTABLES[name];
  const paths = (folders: Executable["writes"]) =>
    folders.flatMap((folder) => folder === "workers" ? site.workers : site.folders[folder]);
  const kubernetes = net.includes("kubernetes") ? site.kubernetes : undefined;
  const own = role ? [`${role}.url`, CA_FILE].map((file) => `${site.folders.config}/${file}`) : [];
  const servers = role ? site.postgres.hosts.map(formatAddress) : [];
  const sockets = servers.filter((server) => server.startsWith("/"));
  const lists = {
    "allow-read": [...paths(reads), ...paths(writes), ...own, ...sockets].concat(
      kubernetes?.account ?? [],
    ),
    "allow-write": [...paths(writes), ...sockets],
    "allow-net": [
      ...[...net.includes("gate") ? [site.gate] : [], ...kubernetes?.servers ?? []].map(
        formatAddress,
      ),
      ...servers.map((server) => sockets.includes(server) ? `unix:${server}` : server),
    ],
    // To check who owns a file, and for a gate to say which it is.
    "allow-sys": role === "runtime" ? ["uid", "hostname"] : ["uid"],
    "v8-flags": net.includes("gate") ? V8_RESIDENT : V8_BRIEF,
  };
  return [
    "--no-config",
    "--no-remote",
    "--no-npm",
    "--no-prompt",
    "--ignore-env",
    // An empty list would grant everything.
    ...Object.entries(lists).flatMap(([flag, list]) => list.length > 0 ? `--${flag}=${list}` : []),
  ];
}
