import { adminCommands } from "../src/commands/admin.ts";
import type { Authority } from "../src/commands/authority.ts";
import { endProgram, runProgram } from "../src/commands/program.ts";
import { clusterRestoreCommand } from "../src/commands/restore.ts";
import { setWarning } from "../src/commands/terminal.ts";
import { adviseForCluster } from "../src/core/advice.ts";
import { bakedSite } from "../src/core/site.ts";
import { Verifier } from "../src/credentials/verify.ts";
import { keyFolders } from "../src/keyring/folder.ts";
import { outbox } from "../src/outbox/outbox.ts";
import { checkDurability, checkRows } from "../src/postgres/durability.ts";
import { gateReports, lastUsed } from "../src/postgres/gates.ts";
import { clusterWriter } from "../src/postgres/kept.ts";
import { postgresLookup } from "../src/postgres/lookup.ts";
import { transact } from "../src/postgres/store.ts";
import { ledger } from "../src/sql/ledger.ts";
import type { Connection } from "../src/sql/query.ts";
import { openQingLong } from "../src/sqlite/qinglong.ts";

adviseForCluster();
const site = bakedSite();
{
  const ports = (db: Connection) => ({ ...ledger(db), gates: () => gateReports(db) });
  await using writer = clusterWriter(site, "admin", ports, setWarning);
  const { database } = writer;
  const copies = keyFolders(site);
  const home: Authority = {
    program: "peppermill-admin",
    ...writer,
    ...copies,
    courier: outbox(site.folders.outbox),
    verifier: new Verifier(postgresLookup(database), copies.keyring),
    importFolder: site.folders.import,
    lastUsed: (credentials) => transact(database, "read", (db) => lastUsed(db, credentials)),
    checks: [() => checkDurability(database), () => checkRows(database)],
  };
  const own = { restore: () => clusterRestoreCommand(home) };
  await runProgram(home.program, adminCommands(home, openQingLong, own), Deno.args);
}
endProgram();
