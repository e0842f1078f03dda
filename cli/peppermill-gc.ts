import { gcCommands } from "../src/core/commands/gc.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import { keyFolders } from "../src/core/files/key_folder.ts";
import { shredder } from "../src/core/files/shredder.ts";
import { gcPorts } from "../src/core/sql/gc.ts";
import { sqliteStore } from "../src/core/sqlite/store.ts";
import { currentSite } from "../src/site/site.ts";

const program = "peppermill-gc";
const site = currentSite();
{
  using store = sqliteStore(site, gcPorts);
  const copies = keyFolders(site);
  await runProgram(program, gcCommands(program, { store, ...copies, shredder }), Deno.args);
}
endProgram();
