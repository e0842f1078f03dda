/** The one table of executables and their permissions. Builds, tests and docs all read it. @module */
import { endingsPaths, type Folder, type Site } from "./site.ts";
import type { Login } from "../cluster/postgres/roles.ts";
import { database, type Grants, REACH } from "./reach.ts";

export interface Executable {
  job: string;
  /** Folders that it may only read. */
  reads: Folder[];
  /** Folders that it may read and write. `endings` is the journal and its note, and no pepper. */
  writes: (Folder | "workers" | "endings")[];
  /** What else the site opens to it. */
  net: (keyof typeof REACH)[];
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
    reads: ["usage"],
    writes: ["keyring", "backup", "state"],
    net: [],
  },
  "peppermill-setup": {
    job: "Makes a cluster's schema, roles, projects and role bindings",
    reads: [],
    writes: ["config", "endings"],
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
    writes: ["stages", "workers", "endings"],
    net: ["kubernetes"],
    role: "admin",
  },
  "peppermill-request": {
    job: "Asks the managers for changes, and approves other people's",
    reads: [],
    writes: [],
    net: ["managers"],
  },
  "peppermill-worker-manager": {
    job: "Serves plans and approvals of deliveries",
    reads: [],
    writes: [],
    net: ["worker-manager"],
    role: "worker-manager",
  },
  "peppermill-worker-executor": {
    job: "Runs one approved delivery",
    reads: ["keyring", "import"],
    writes: [],
    net: ["kubernetes"],
    role: "worker-executor",
  },
  "peppermill-package": {
    job: "Publishes, verifies and fetches packages",
    reads: [],
    writes: ["packages"],
    net: ["registries"],
  },
  "peppermill-package-manager": {
    job: "Serves plans and approvals of installs",
    reads: [],
    writes: [],
    net: ["package-manager"],
    role: "package-manager",
  },
  "peppermill-package-executor": {
    job: "Stages and activates approved packages",
    reads: [],
    writes: [],
    net: ["registries", "kubernetes"],
    role: "package-executor",
  },
  "peppermill-output-gc": {
    job: "Removes a page of expired outputs",
    reads: [],
    writes: [],
    net: [],
    role: "output-gc",
  },
  "peppermill-output-retire": {
    job: "Makes and retires output keys",
    reads: [],
    writes: [],
    net: ["kms"],
    role: "output-retire",
  },
};

/** Those that a router needs. */
export const EDGE = ["peppermill", "peppermill-gate", "peppermill-gc"];

/**
 * Left alone, V8's helper threads and young generation take tens of MiB, and gain nothing here. And
 * each minor collection would leave a cancelled task behind, which Deno never frees.
 */
const V8 = ["--single-threaded", "--no-minor-gc-task"];
const V8_BRIEF = [...V8, "--max-semi-space-size=4"];

/** Deno's code cache then holds every function. With a driver or a client, that costs more than it saves. */
const V8_SMALL = [...V8_BRIEF, "--no-lazy"];

/** A gate's heap is small, and its garbage dies young. `src/core/gate/heap.ts` collects the rest. */
const V8_RESIDENT = [
  ...V8,
  "--max-semi-space-size=2",
  "--no-incremental-marking",
  "--no-allocation-site-pretenuring",
  "--expose-gc",
];

function v8Flags(name: string): string[] {
  if (EXECUTABLES[name].net.includes("gate")) return V8_RESIDENT;
  return EDGE.includes(name) ? V8_SMALL : V8_BRIEF;
}

/** Everything that an executable may touch. A manager that the site does not enable has nothing. */
export function grantsOf(name: string, site: Site): Required<Grants> & { sys: string[] } {
  const { reads, writes, net, role } = EXECUTABLES[name];
  const paths = (folders: Executable["writes"]) =>
    folders.flatMap((folder) => {
      if (folder === "endings") return Object.values(endingsPaths(site.folders));
      return folder === "workers" ? site.workers : site.folders[folder];
    });
  const reach = net.map((setting) => REACH[setting](site));
  const all: (Grants | undefined)[] = reach.includes(undefined)
    ? []
    : [{ read: paths(reads), write: paths(writes) }, ...reach, role && database(site, role)];
  const of = (kind: keyof Grants) => [...new Set(all.flatMap((grants) => grants?.[kind] ?? []))];
  // To check who owns a file, and for a gate to say which it is.
  const sys = role === "runtime" ? ["uid", "hostname"] : ["uid"];
  return { read: [...of("read"), ...of("write")], write: of("write"), net: of("net"), sys };
}

/** The flags that confine an executable, the same for `deno run` and `deno compile`. */
export function denoFlags(name: string, site: Site): string[] {
  const grants = Object.entries(grantsOf(name, site)).map(([kind, list]) =>
    [`allow-${kind}`, list] as const
  );
  const lists = [...grants, ["v8-flags", v8Flags(name)] as const];
  return [
    "--no-config",
    "--no-remote",
    "--no-npm",
    "--no-prompt",
    "--ignore-env",
    // An empty list would grant everything.
    ...lists.flatMap(([flag, list]) => list.length > 0 ? `--${flag}=${list}` : []),
  ];
}
