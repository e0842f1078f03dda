// The build binds this name to the one adapter that the site names.
import { custody } from "#custody";
import { outputKeyCommands } from "../src/commands/output_keys.ts";
import { endProgram, runProgram } from "../src/commands/program.ts";
import { adviseForCluster } from "../src/core/advice.ts";
import { bakedSite } from "../src/core/site.ts";
import { Database } from "../src/postgres/database.ts";
import { outputKeyLedger } from "../src/postgres/output_keys.ts";
import { postgresStore } from "../src/postgres/store.ts";

adviseForCluster();
const site = bakedSite();
{
  await using database = new Database(site, "output-retire");
  const home = {
    store: postgresStore(database, outputKeyLedger, "outputs"),
    custody: custody(site),
  };
  await runProgram("peppermill-output-retire", outputKeyCommands(home), Deno.args);
}
endProgram();
