import { Database } from "../src/cluster/postgres/database.ts";
import { postgresStore } from "../src/cluster/postgres/store.ts";
import { gcCommands } from "../src/core/commands/gc.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import { keyFolders } from "../src/core/files/key_folder.ts";
import { shredder } from "../src/core/files/shredder.ts";
import { gcPorts } from "../src/core/sql/gc.ts";
import { adviseForCluster } from "../src/platform/advice.ts";
import { currentSite } from "../src/site/site.ts";

adviseForCluster();
const program = "peppermill-cluster-gc";
const site = currentSite();
{
  await using database = new Database(site, "key-gc");
  const home = { store: postgresStore(database, gcPorts), ...keyFolders(site), shredder };
  await runProgram(program, gcCommands(program, home), Deno.args);
}
endProgram();
