import { endProgram, runProgram } from "../src/commands/program.ts";
import { setupCommands } from "../src/commands/setup.ts";
import { adviseForCluster } from "../src/core/advice.ts";
import { bakedSite } from "../src/core/site.ts";
import { Database } from "../src/postgres/database.ts";

adviseForCluster();
{
  await using database = new Database(bakedSite(), "owner");
  await runProgram("peppermill-setup", setupCommands(database), Deno.args);
}
endProgram();
