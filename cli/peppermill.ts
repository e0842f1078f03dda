import { adminCommands } from "../src/core/commands/admin.ts";
import { backupCommands } from "../src/core/commands/backup.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import { siteCommands } from "../src/core/commands/site.ts";
import { setWarning } from "../src/core/commands/terminal.ts";
import { Verifier } from "../src/core/credentials/verify.ts";
import { withJournal } from "../src/core/endings/journaled_store.ts";
import { endingsFolder } from "../src/core/files/journal.ts";
import { keyFolders } from "../src/core/files/key_folder.ts";
import { readLastUsed } from "../src/core/files/last_used.ts";
import { outbox } from "../src/core/files/outbox.ts";
import { keysOnDisk } from "../src/core/keys/copies.ts";
import type { AdminHome } from "../src/core/operations/home.ts";
import { corePorts } from "../src/core/sql/ports.ts";
import { checkPages } from "../src/core/sqlite/backup.ts";
import { createDatabase } from "../src/core/sqlite/create.ts";
import { sqliteLookup } from "../src/core/sqlite/lookup.ts";
import { sqliteStore } from "../src/core/sqlite/store.ts";
import { currentSite } from "../src/site/site.ts";

const site = currentSite();
{
  using store = sqliteStore(site, corePorts);
  using lookup = sqliteLookup(site);
  const [copies, endings] = [keyFolders(site), endingsFolder(site)];
  const home: AdminHome = {
    program: "peppermill",
    store: withJournal(store, { folder: endings, onOutcome: setWarning }),
    inAnyState: store.inAnyState,
    endings,
    ...copies,
    destination: outbox(site.folders.outbox),
    verifier: new Verifier(lookup, copies.keyring, queueMicrotask),
    importFolder: site.folders.import,
    lastUsed: (credentials) => Promise.resolve(readLastUsed(site.folders.usage, credentials)),
    checks: [() => (checkPages(site), [])],
    prepare: () => createDatabase(site, keysOnDisk(copies)),
  };
  await runProgram(
    home.program,
    adminCommands(home, { ...backupCommands({ ...home, site }), site: () => siteCommands(site) }),
    Deno.args,
  );
}
endProgram();
