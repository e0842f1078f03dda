import { DatabaseSync } from "node:sqlite";
import { PeppermillError } from "../core/errors.ts";
import { lockFolder, lookAtPrivate } from "../core/files.ts";
import type { EdgeSite } from "../core/site.ts";
import { databasePath, explainSqlite, schemaVersion } from "./open.ts";
import { MIGRATIONS } from "./migrations.ts";
import { configure, WRITE_TIMEOUT } from "./store.ts";
import { APPLICATION_ID } from "./version.ts";

/**
 * Makes the database if there is none, and applies the migrations that it lacks.
 * `keysOnDisk` tells a new home from one that has lost its database.
 */
export function createDatabase(site: EdgeSite, keysOnDisk: string[]): void {
  const path = databasePath(site);
  const lost = new PeppermillError(
    "not_initialized",
    `There are keys (${keysOnDisk.join(", ")}) and no database at ${path}.`,
    "Run `peppermill restore < BACKUP`. To start afresh, move the keyring and its backup away.",
  );
  if (keysOnDisk.length > 0 && !lookAtPrivate(path, "file")) throw lost;
  using folder = lockFolder(site.folders.state);
  // Closing a second descriptor would drop this process's locks on a database that it has open.
  if (!lookAtPrivate(path, "file")) Deno.writeFileSync(path, new Uint8Array(), { mode: 0o600 });
  try {
    using db = new DatabaseSync(path, { timeout: WRITE_TIMEOUT });
    if (schemaVersion(db) === 0 && keysOnDisk.length > 0) throw lost;
    configure(db, site.sqlite.journal);
    migrate(db);
  } catch (error) {
    throw explainSqlite(error);
  }
  folder.syncSync();
}

export function migrate(db: DatabaseSync): void {
  const pending = MIGRATIONS.slice(schemaVersion(db));
  if (pending.length === 0) return;
  db.exec(`BEGIN IMMEDIATE; ${pending.join("")}
    PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${MIGRATIONS.length}; COMMIT`);
}
