/**
 * Turns what an executable needs into Deno's grants on one site. The bootstrap runs this before the
 * site has been validated, so it reads the site as it was written, and imports no library.
 * @module
 */
import type { Needs } from "./executables.ts";
import { placesOf, type SiteFile } from "./file.ts";
import { database, REACH, type Reach } from "./reach.ts";
import { endingsPaths } from "./site.ts";

/** What may be written may also be read. */
export type Grants = Record<"read" | "write" | "net" | "sys", string[]>;

/** A manager that the site does not enable may touch nothing. */
export function grantsOf({ reads, writes, net, role }: Needs, site: SiteFile): Grants {
  const { folders, workers } = placesOf(site);
  const paths = (places: Needs["writes"]) =>
    places.flatMap((place) => {
      if (place === "endings") return Object.values(endingsPaths(folders));
      return place === "workers" ? workers : folders[place];
    });
  const reach = net.map((setting) => REACH[setting](site));
  const all: (Reach | undefined)[] = reach.includes(undefined)
    ? []
    : [{ read: paths(reads), write: paths(writes) }, ...reach, role && database(site, role)];
  const of = (...kinds: (keyof Reach)[]) => [
    ...new Set(kinds.flatMap((kind) => all.flatMap((part) => part?.[kind] ?? []))),
  ];
  // A program checks who owns a file, and a cluster's gate says which one it is.
  const sys = role === "runtime" ? ["uid", "hostname"] : ["uid"];
  return { read: of("read", "write"), write: of("write"), net: of("net"), sys };
}

/** Whether `path` is `outer`, or lies below it. Both are absolute, or start from the same folder. */
export function isWithin(outer: string, path: string): boolean {
  return `${path}/`.startsWith(`${outer.replace(/\/$/, "")}/`);
}
