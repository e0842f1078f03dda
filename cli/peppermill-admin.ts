import { checkDurability, checkRows } from "../src/cluster/postgres/durability.ts";
import { gateReports, lastUsed } from "../src/cluster/postgres/gates.ts";
import { postgresLookup } from "../src/cluster/postgres/lookup.ts";
import { transact } from "../src/cluster/postgres/store.ts";
import { clusterWriter } from "../src/cluster/postgres/writer.ts";
import { adminCommands } from "../src/core/commands/admin.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import { clusterRestoreCommand } from "../src/core/commands/restore.ts";
import { setWarning } from "../src/core/commands/terminal.ts";
import { Verifier } from "../src/core/credentials/verify.ts";
import { keyFolders } from "../src/core/files/key_folder.ts";
import { outbox } from "../src/core/files/outbox.ts";
import type { AdminHome } from "../src/core/operations/home.ts";
import { corePorts } from "../src/core/sql/ports.ts";
import type { Connection } from "../src/core/sql/query.ts";
import { adviseForCluster } from "../src/platform/advice.ts";
import { currentSite } from "../src/site/site.ts";

adviseForCluster();
const site = currentSite();
{
  const ports = (db: Connection) => ({ ...corePorts(db), gates: () => gateReports(db) });
  await using writer = clusterWriter(site, "admin", ports, setWarning);
  const { database } = writer;
  const copies = keyFolders(site);
  const home: AdminHome = {
    program: "peppermill-admin",
    ...writer,
    ...copies,
    destination: outbox(site.folders.outbox),
    verifier: new Verifier(postgresLookup(database), copies.keyring),
    importFolder: site.folders.import,
    lastUsed: (credentials) => transact(database, "read", (db) => lastUsed(db, credentials)),
    checks: [() => checkDurability(database), () => checkRows(database)],
  };
  const own = { restore: () => clusterRestoreCommand(home) };
  await runProgram(home.program, adminCommands(home, own), Deno.args);
}
endProgram();
