import { DatabaseSync } from "node:sqlite";
import { PeppermillError } from "../../platform/errors.ts";
import { lockPrivateFolder, lookAtPrivate } from "../../platform/files.ts";
import type { EdgeSite } from "../../site/site.ts";
import { refuseNewer } from "../ledger/format.ts";
import { whenFree } from "./busy.ts";
import { WRITE_TIMEOUT } from "./connection.ts";
import { closeOrphans, emptyLog } from "./log_files.ts";
import { migrate } from "./migrations.ts";
import { databasePath, explainSqlite, formatOf } from "./open.ts";
import { configure } from "./store.ts";

/**
 * Makes the database if there is none, and applies the migrations that it lacks.
 * `keysOnDisk` tells a new home from one that has lost its database.
 */
export async function createDatabase(site: EdgeSite, keysOnDisk: string[]): Promise<void> {
  const path = databasePath(site);
  const lost = new PeppermillError(
    "not_initialized",
    `There are peppers (${keysOnDisk.join(", ")}) and no database at ${path}.`,
    "Run `peppermill restore < BACKUP`. To start afresh, move the keyring and its backup away.",
  );
  if (keysOnDisk.length > 0 && !lookAtPrivate(path, "file")) throw lost;
  using folder = await lockPrivateFolder(site.folders.state, WRITE_TIMEOUT);
  // Closing a second descriptor would drop this process's locks on a database that it has open.
  if (!lookAtPrivate(path, "file")) Deno.writeFileSync(path, new Uint8Array(), { mode: 0o600 });
  try {
    closeOrphans(path);
    using db = new DatabaseSync(path);
    await whenFree(path, WRITE_TIMEOUT, () => {
      const format = formatOf(db);
      refuseNewer(format);
      if (format === 0 && keysOnDisk.length > 0) throw lost;
      configure(db, site.sqlite.journal);
      db.exec("BEGIN IMMEDIATE");
    });
    migrate(db);
    await whenFree(path, WRITE_TIMEOUT, () => db.exec("COMMIT"));
    await emptyLog(db, path);
  } catch (error) {
    throw explainSqlite(error);
  }
  folder.syncSync();
}
