import { LAB_TOOLS } from "../scripts/lib/lab.ts";
import { readArguments, task } from "../scripts/lib/task.ts";
import { provide } from "../scripts/lib/tools.ts";
import { approvals } from "./approvals.ts";
import { cluster } from "./cluster.ts";
import { bulk, commands } from "./commands.ts";
import { delivery } from "./delivery.ts";
import { gate } from "./gate.ts";
import { imports } from "./imports.ts";
import { prepare } from "./kit.ts";
import { logSize } from "./log_size.ts";
import { model, modelWithoutFixes } from "./model.ts";
import { outputs } from "./outputs.ts";
import { packages } from "./packages.ts";
import { peers } from "./peers.ts";
import { sites } from "./sites.ts";
import { soak } from "./soak/soak.ts";
import { sweepCommands, sweepServices } from "./sweep/commands.ts";
import { sweepEndpoints } from "./sweep/endpoints.ts";
import { sweepLibrary } from "./sweep/library.ts";
import { upgrade } from "./upgrade.ts";
import { writers } from "./writers.ts";

const BENCHMARKS: Record<string, () => Promise<void>> = {
  gate,
  commands,
  sites,
  bulk,
  imports,
  "log-size": logSize,
  peers,
  cluster,
  writers,
  delivery,
  approvals,
  packages,
  outputs,
};

/** These print tables of their own. */
const SWEEPS: typeof BENCHMARKS = {
  "sweep-commands": sweepCommands,
  "sweep-services": sweepServices,
  "sweep-endpoints": sweepEndpoints,
  "sweep-library": sweepLibrary,
  soak,
  upgrade,
  model,
  "model-without-fixes": modelWithoutFixes,
};

const ALL = { ...BENCHMARKS, ...SWEEPS };

const HELP = `deno task bench [NAME…] [--keep]

Measures each figure beside its reference, and prints Markdown. Without names it runs them all:
${Object.keys(ALL).join(", ")}.

  --keep    Use the homes of the last run again, which saves minutes`;

await task(async () => {
  const { values, positionals: named } = readArguments(HELP, { keep: { type: "boolean" } }, true);
  const unknown = named.find((name) => !Object.hasOwn(ALL, name));
  if (unknown) {
    throw new Error(`There is no benchmark ${unknown}. There are ${Object.keys(ALL).join(", ")}.`);
  }
  await provide(["wrk", "jq", "faketime", ...LAB_TOOLS]);
  await prepare(!!values.keep);
  for (const name of named.length > 0 ? named : Object.keys(ALL)) {
    console.log(`\n## ${name}`);
    if (name in BENCHMARKS) {
      console.log("\n| | Peppermill | Reference | Result | Target |\n|---|--:|--:|--:|---|");
    }
    await ALL[name]();
  }
});
