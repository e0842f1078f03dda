import { adminCommands } from "../src/commands/admin.ts";
import type { Authority } from "../src/commands/authority.ts";
import { backupCommands } from "../src/commands/backup.ts";
import { endProgram, runProgram } from "../src/commands/program.ts";
import { bakedSite } from "../src/core/site.ts";
import { Verifier } from "../src/credentials/verify.ts";
import { keyFolders } from "../src/keyring/folder.ts";
import { keysOnDisk } from "../src/keys/copies.ts";
import { outbox } from "../src/outbox/outbox.ts";
import { ledger } from "../src/sql/ledger.ts";
import { backUpDatabase, restoreDatabase } from "../src/sqlite/backup.ts";
import { createDatabase } from "../src/sqlite/create.ts";
import { exportDatabase } from "../src/sqlite/export.ts";
import { sqliteLookup } from "../src/sqlite/lookup.ts";
import { openQingLong } from "../src/sqlite/qinglong.ts";
import { sqliteStore } from "../src/sqlite/store.ts";
import { readLastUsed } from "../src/usage/file.ts";

const site = bakedSite();
{
  using store = sqliteStore(site, ledger);
  using lookup = sqliteLookup(site);
  const copies = keyFolders(site);
  const home: Authority = {
    program: "peppermill",
    store,
    ...copies,
    courier: outbox(site.folders.outbox),
    verifier: new Verifier(lookup, copies.keyring, queueMicrotask),
    importFolder: site.folders.import,
    lastUsed: (credentials) => Promise.resolve(readLastUsed(site.folders.usage, credentials)),
    checks: [],
    prepare: () => createDatabase(site, keysOnDisk(copies)),
  };
  const backups = backupCommands(copies, {
    backUp: (write) => backUpDatabase(site, write),
    export: () => exportDatabase(site, (rows) => readLastUsed(site.folders.usage, rows)),
    restore: (pieces, accept) => restoreDatabase(site, pieces, ledger, accept),
  });
  await runProgram(home.program, adminCommands(home, openQingLong, backups), Deno.args);
}
endProgram();
