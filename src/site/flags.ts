/** The flags with which Deno runs each executable. @module */
import { EDGE, EXECUTABLES } from "./executables.ts";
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
