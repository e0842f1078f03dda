/** The one table of executables and their permissions. Builds, tests and docs all read it. @module */
import type { Folder } from "./file.ts";
import type { REACH } from "./reach.ts";
import type { Login } from "./site.ts";

/** What an executable, or one of its ceremonies, may touch. */
export interface Needs {
  /** Folders that it may only read. */
  reads: Folder[];
  /** Folders that it may read and write. `endings` is the journal and its note, and no pepper. */
  writes: (Folder | "workers" | "endings")[];
  /** What else the site opens to it. */
  net: (keyof typeof REACH)[];
  /** Who it is on the site's PostgreSQL. It may read that connection file, and no other. */
  role?: Login;
}

export const EXECUTABLES: Record<string, Needs & { job: string }> = {
  "peppermill": {
    job: "Issues, rotates, rolls over, imports, backs up",
    reads: ["import", "usage"],
    writes: ["keyring", "backup", "endings", "state", "outbox"],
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
    net: ["keysets"],
    role: "owner",
  },
  "peppermill-admin": {
    job: "The commands of `peppermill`, on a cluster",
    reads: ["import"],
    writes: ["keyring", "backup", "endings", "outbox"],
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
  "peppermill-kubernetes": {
    job: "Carries connection files and peppers into the Helm chart's Secrets",
    reads: ["keyring"],
    writes: [],
    net: ["kubernetes", "connections"],
    role: "admin",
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
    net: ["managers", "logins"],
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
    job: "Makes and destroys output keys",
    reads: [],
    writes: [],
    net: ["kms"],
    role: "output-retire",
  },
};

/** Those that a router needs. */
export const EDGE = ["peppermill", "peppermill-gate", "peppermill-gc"];
