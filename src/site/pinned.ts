/**
 * Runs first in a program whose grants were fixed by its build. It gives up, for good, those that
 * this command line does not need, before any library has been loaded.
 * @module
 */
import { needsOf } from "./ceremonies.ts";
import { EXECUTABLES } from "./executables.ts";
import { grantsOf, isWithin } from "./grants.ts";
import { currentSite } from "./site.ts";

/** Declared by the build, in front of each bundle. */
declare const PEPPERMILL_NAME: string;

const { file } = currentSite();
const held = grantsOf(EXECUTABLES[PEPPERMILL_NAME], file);
const needed = grantsOf(needsOf(PEPPERMILL_NAME, Deno.args), file);

for (const name of ["read", "write"] as const) {
  for (const path of held[name]) {
    // Revoking a path would also revoke the folder around it.
    if (needed[name].some((outer) => isWithin(outer, path))) continue;
    Deno.permissions.revokeSync({ name, path });
  }
}
for (const host of held.net) {
  if (!needed.net.includes(host)) Deno.permissions.revokeSync({ name: "net", host });
}
