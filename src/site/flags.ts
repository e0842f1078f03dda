/** The flags with which Deno runs each executable. @module */
import { EDGE, EXECUTABLES } from "./executables.ts";
import { SITE_VARIABLE } from "./find.ts";
import { grantsOf } from "./grants.ts";
import type { Site } from "./site.ts";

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

function commonFlags(name: string): string[] {
  const v8 = `--v8-flags=${v8Flags(name)}`;
  return ["--no-config", "--no-remote", "--no-npm", "--no-prompt", "--ignore-env", v8];
}

/** The flags that confine an executable to one site, the same for `deno run` and `deno compile`. */
export function pinnedFlags(name: string, site: Site): string[] {
  const grants = Object.entries(grantsOf(EXECUTABLES[name], site.file));
  // An empty list would grant everything.
  const allowed = grants.flatMap(([kind, list]) =>
    list.length > 0 ? `--allow-${kind}=${list}` : []
  );
  return [...commonFlags(name), ...allowed];
}

/** The bootstrap's flags. Even it cannot start a process or load a native library. */
export function bootstrapFlags(name: string): string[] {
  return [
    ...commonFlags(name),
    "--unstable-worker-options",
    ...["--allow-read", "--allow-write", "--allow-net", "--allow-sys=uid,hostname"],
    `--allow-env=${SITE_VARIABLE}`,
  ];
}
