import { limitOption, mutation } from "../src/commands/command.ts";
import { endProgram, runProgram } from "../src/commands/program.ts";
import { adviseForCluster } from "../src/core/advice.ts";
import { bakedSite } from "../src/core/site.ts";
import { collectOutputs } from "../src/outputs/collect.ts";
import { Database } from "../src/postgres/database.ts";
import { collectionLedger } from "../src/postgres/output_gc.ts";
import { postgresStore } from "../src/postgres/store.ts";

adviseForCluster();
const program = "peppermill-output-gc";
const page = mutation({
  brief: "Swap a page of expired outputs for tombstones, and say whether more remain",
  examples: [program, `${program} --limit 128 --json`],
  options: { limit: limitOption(32, 128) },
  async run({ limit }, caller, out) {
    await using database = new Database(bakedSite(), "output-gc");
    out.record(
      await collectOutputs(postgresStore(database, collectionLedger, "outputs"), caller, limit),
    );
  },
});
await runProgram(program, page, Deno.args);
endProgram();
