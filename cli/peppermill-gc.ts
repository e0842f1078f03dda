import { gcCommands } from "../src/commands/gc.ts";
import { endProgram, runProgram } from "../src/commands/program.ts";
import { bakedSite } from "../src/core/site.ts";
import { keyFolders } from "../src/keyring/folder.ts";
import { shredder } from "../src/keyring/shredder.ts";
import { gcLedger } from "../src/sql/gc.ts";
import { sqliteStore } from "../src/sqlite/store.ts";

const program = "peppermill-gc";
const site = bakedSite();
{
  using store = sqliteStore(site, gcLedger);
  const copies = keyFolders(site);
  await runProgram(program, gcCommands(program, { store, ...copies, shredder }), Deno.args);
}
endProgram();
