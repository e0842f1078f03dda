// The build binds this name to the one adapter that the site names.
import { custody } from "#custody";
import { outputKeyPorts } from "../src/cluster/outputs/adapters/sql_keys.ts";
import { outputKeyCommands } from "../src/cluster/outputs/commands/keys.ts";
import { Database } from "../src/cluster/postgres/database.ts";
import { postgresStore } from "../src/cluster/postgres/store.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import { adviseForCluster } from "../src/platform/advice.ts";
import { currentSite } from "../src/site/site.ts";

adviseForCluster();
const site = currentSite();
{
  await using database = new Database(site, "output-retire");
  const home = {
    store: postgresStore(database, outputKeyPorts, "outputs"),
    custody: custody(site),
  };
  await runProgram("peppermill-output-retire", outputKeyCommands(home), Deno.args);
}
endProgram();
