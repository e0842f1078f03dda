import { gcCommands } from "../src/commands/gc.ts";
import { endProgram, runProgram } from "../src/commands/program.ts";
import { adviseForCluster } from "../src/core/advice.ts";
import { bakedSite } from "../src/core/site.ts";
import { keyFolders } from "../src/keyring/folder.ts";
import { shredder } from "../src/keyring/shredder.ts";
import { Database } from "../src/postgres/database.ts";
import { postgresStore } from "../src/postgres/store.ts";
import { gcLedger } from "../src/sql/gc.ts";

adviseForCluster();
const program = "peppermill-cluster-gc";
const site = bakedSite();
{
  await using database = new Database(site, "key-gc");
  const home = { store: postgresStore(database, gcLedger), ...keyFolders(site), shredder };
  await runProgram(program, gcCommands(program, home), Deno.args);
}
endProgram();
