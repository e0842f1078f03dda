import { collectionPorts } from "../src/cluster/outputs/adapters/sql_gc.ts";
import { collectOutputs } from "../src/cluster/outputs/collect.ts";
import { Database } from "../src/cluster/postgres/database.ts";
import { postgresStore } from "../src/cluster/postgres/store.ts";
import { mutation } from "../src/core/commands/command.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import { pageLimit, withDefault } from "../src/core/operations/parameter.ts";
import { adviseForCluster } from "../src/platform/advice.ts";
import { count } from "../src/platform/fields.ts";
import { currentSite } from "../src/site/site.ts";

adviseForCluster();
const program = "peppermill-output-gc";
const page = mutation({
  brief: "Swap a page of expired outputs for tombstones, and say whether more remain",
  examples: [program, `${program} --limit 128 --pages 1000 --json`],
  options: {
    limit: pageLimit(32, 128),
    pages: withDefault(count(1, 1000), "N", "Go on while more remain, for up to 1000 pages", "1"),
  },
  async run({ limit, pages }, caller, out) {
    await using database = new Database(currentSite(), "output-gc");
    const store = postgresStore(database, collectionPorts, "outputs");
    out.record(await collectOutputs(store, caller, { limit, pages }));
  },
});
await runProgram(program, page, Deno.args);
endProgram();
