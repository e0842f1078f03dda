/** What one executable may touch on one site. @module */
import { relative } from "node:path";
import { PeppermillError } from "../platform/errors.ts";
import { type Executable, EXECUTABLES } from "./executables.ts";
import { database, type Grants, REACH } from "./reach.ts";
import { endingsPaths, FOLDERS, type Site } from "./site.ts";

/** Everything that an executable may touch. A manager that the site does not enable has nothing. */
export function grantsOf(name: string, site: Site): Required<Grants> & { sys: string[] } {
  requireGrantable(site);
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

/** Refuses paths that Deno's grants cannot keep apart. */
function requireGrantable({ folders, workers, kubernetes }: Site): void {
  const paths = [
    ...FOLDERS.map((name) => [`folders.${name}`, folders[name]]),
    ...workers.map((path, i) => [`workers.${i}`, path]),
  ];
  const refuse = (problem: string) => new PeppermillError("invalid_input", `The site: ${problem}.`);
  for (const [name, path] of [...paths, ["kubernetes.account", kubernetes?.account ?? ""]]) {
    // Deno separates the paths of a grant with commas.
    if (path.includes(",")) throw refuse(`${name} must be a path without commas`);
  }
  for (const [outer, path] of paths) {
    // A grant covers all that lies below it.
    const inner = paths.find(([name, other]) =>
      name !== outer && !relative(path, other).startsWith("..")
    );
    if (inner) {
      throw refuse(`${inner[0]} lies within ${outer}, so access to one would open the other`);
    }
  }
}
