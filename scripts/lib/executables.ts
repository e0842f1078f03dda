/** The one table of executables and their permissions. Builds, tests and docs all read it. @module */
import type { Folder, Site } from "../../src/core/site.ts";

export interface Executable {
  job: string;
  /** Folders that it may only read. */
  reads: Folder[];
  /** Folders that it may read and write. */
  writes: Folder[];
  /** Addresses of the site that it may use. */
  net: "gate"[];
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
  const { reads, writes, net } = EXECUTABLES[name];
  const address = ({ host, port }: Site["gate"]) =>
    `${host.includes(":") ? `[${host}]` : host}:${port}`;
  const lists = {
    "allow-read": [...reads, ...writes].map((folder) => site.folders[folder]),
    "allow-write": writes.map((folder) => site.folders[folder]),
    "allow-net": net.map((setting) => address(site[setting])),
    // To check who owns a file.
    "allow-sys": ["uid"],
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
