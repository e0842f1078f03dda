import { adminCommands } from "../src/commands/admin.ts";
import type { Authority } from "../src/commands/authority.ts";
import { backupCommands } from "../src/commands/backup.ts";
import { endProgram, runProgram } from "../src/commands/program.ts";
import { setWarning } from "../src/commands/terminal.ts";
import { bakedSite } from "../src/core/site.ts";
import { Verifier } from "../src/credentials/verify.ts";
import { keepingEndings } from "../src/endings/keep.ts";
import { endingsFolder } from "../src/keyring/endings.ts";
import { keyFolders } from "../src/keyring/folder.ts";
import { keysOnDisk } from "../src/keys/copies.ts";
import { outbox } from "../src/outbox/outbox.ts";
import { ledger } from "../src/sql/ledger.ts";
import { checkPages } from "../src/sqlite/backup.ts";
import { createDatabase } from "../src/sqlite/create.ts";
import { sqliteLookup } from "../src/sqlite/lookup.ts";
import { openQingLong } from "../src/sqlite/qinglong.ts";
import { sqliteStore } from "../src/sqlite/store.ts";
import { readLastUsed } from "../src/usage/file.ts";

const site = bakedSite();
{
  using store = sqliteStore(site, ledger);
  using lookup = sqliteLookup(site);
  const [copies, endings] = [keyFolders(site), endingsFolder(site)];
  const home: Authority = {
    program: "peppermill",
    store: keepingEndings(store, { folder: endings, onOutcome: setWarning }),
    unfenced: store.unfenced,
    endings,
    ...copies,
    courier: outbox(site.folders.outbox),
    verifier: new Verifier(lookup, copies.keyring, queueMicrotask),
    importFolder: site.folders.import,
    lastUsed: (credentials) => Promise.resolve(readLastUsed(site.folders.usage, credentials)),
    checks: [() => (checkPages(site), [])],
    prepare: () => createDatabase(site, keysOnDisk(copies)),
  };
  await runProgram(
    home.program,
    adminCommands(home, openQingLong, backupCommands(home, site)),
    Deno.args,
  );
}
endProgram();
