import { adminCommands } from "../src/commands/admin.ts";
import type { Authority } from "../src/commands/authority.ts";
import { endProgram, runProgram } from "../src/commands/program.ts";
import { adviseForCluster } from "../src/core/advice.ts";
import { bakedSite } from "../src/core/site.ts";
import { Verifier } from "../src/credentials/verify.ts";
import { keyFolders } from "../src/keyring/folder.ts";
import { outbox } from "../src/outbox/outbox.ts";
import { Database } from "../src/postgres/database.ts";
import { checkDurability } from "../src/postgres/durability.ts";
import { gateReports, lastUsed } from "../src/postgres/gates.ts";
import { postgresLookup } from "../src/postgres/lookup.ts";
import { lastSettledEvent, postgresStore, transact } from "../src/postgres/store.ts";
import { ledger } from "../src/sql/ledger.ts";
import { openQingLong } from "../src/sqlite/qinglong.ts";

adviseForCluster();
const site = bakedSite();
{
  await using database = new Database(site, "admin");
  const copies = keyFolders(site);
  const home: Authority = {
    program: "peppermill-admin",
    store: postgresStore(database, (db) => ({ ...ledger(db), gates: () => gateReports(db) })),
    ...copies,
    courier: outbox(site.folders.outbox),
    verifier: new Verifier(postgresLookup(database), copies.keyring),
    importFolder: site.folders.import,
    lastUsed: (credentials) => transact(database, "read", (db) => lastUsed(db, credentials)),
    lastSettledEvent: () => lastSettledEvent(database),
    checks: [() => checkDurability(database)],
  };
  await runProgram(home.program, adminCommands(home, openQingLong, {}), Deno.args);
}
endProgram();
