/** Opening the database, and naming what goes wrong with it. @module */
import { DatabaseSync, type StatementSync } from "node:sqlite";
import { explain, PeppermillError } from "../../platform/errors.ts";
import { lookAt, lookAtPrivate } from "../../platform/files.ts";
import type { EdgeSite } from "../../site/site.ts";
import { refuseNewer } from "../ledger/format.ts";

const FILE_NAME = "peppermill.db";

/** How a Peppermill database is recognized: `PRAGMA application_id`, which spells "pmil". */
export const APPLICATION_ID = 0x706d696c;

export function databasePath(site: EdgeSite): string {
  return `${site.folders.state}/${FILE_NAME}`;
}

/** Opens the home's database. It creates nothing, and leaves one that it refuses untouched. */
export function openDatabase(
  site: EdgeSite,
  { readOnly, timeout, lenient }: { readOnly: boolean; timeout: number; lenient?: boolean },
): DatabaseSync {
  const path = databasePath(site);
  const look = lenient ? lookAt : lookAtPrivate;
  if (!look(site.folders.state, "folder") || !look(path, "file")) throw notInitialized(site);
  const db = new DatabaseSync(path, { readOnly });
  return closeOnError(db, () => {
    // Deno ignores the option `timeout` for a read-only connection, and would wait 5 seconds.
    db.exec(`PRAGMA busy_timeout = ${timeout}`);
    if (oldestGate(db) === 0) throw notInitialized(site);
  });
}

/** Gives back a database that was just opened, unless `prepare` throws. */
export function closeOnError(db: DatabaseSync, prepare: () => void): DatabaseSync {
  try {
    prepare();
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** A statement whose rows are arrays, which cost less than objects. Deno's types lack the call. */
export function prepareArrays(db: DatabaseSync, text: string): StatementSync {
  const statement = db.prepare(text) as StatementSync & { setReturnArrays(on: boolean): void };
  statement.setReturnArrays(true);
  return statement;
}

/**
 * `PRAGMA user_version` is the oldest format whose gates can verify from this database, and zero
 * for an empty one. Refuses another program's database, and one that needs a newer gate.
 */
export function oldestGate(db: DatabaseSync): number {
  const pragma = (name: string) => db.prepare(`PRAGMA ${name}`).get()![name] as number;
  const version = pragma("user_version");
  if (pragma("application_id") !== APPLICATION_ID && pragma("schema_version") > 0) {
    throw new PeppermillError("store_unavailable", "That is not a Peppermill database.");
  }
  refuseNewer(version);
  return version;
}

/** How many migrations the database has had. The second one made the table that says so. */
export function formatOf(db: DatabaseSync): number {
  if (!db.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'home'").get()) return oldestGate(db);
  return db.prepare("SELECT format FROM home").get()!.format as number;
}

function notInitialized(site: EdgeSite): PeppermillError {
  return new PeppermillError(
    "not_initialized",
    `There is no database at ${databasePath(site)}.`,
    "Go to the home's folder, or run `peppermill init` to make a home here. If the database was " +
      "lost, run `peppermill restore < BACKUP`.",
  );
}

/** As `explain`, for whatever a call into SQLite threw. */
export function explainSqlite(thrown: unknown): PeppermillError {
  const { code, message, errcode } = thrown as Error & { code?: string; errcode?: number };
  if (code === "ERR_INVALID_STATE") {
    return new PeppermillError(
      "store_unavailable",
      "The database was closed while in use, as it is when its -wal or -shm file is deleted.",
      "Run it again.",
    );
  }
  if (code !== "ERR_SQLITE_ERROR") return explain(thrown);
  if (errcode === READONLY_ROLLBACK) {
    return new PeppermillError(
      "store_unavailable",
      "A change was cut off in mid-commit, and a process that only reads cannot roll it back.",
      "Run `peppermill status`, which does. Nothing is lost. Do not delete the -journal file.",
    );
  }
  if (/disk is full/.test(message) || errcode === IOERR_SHMSIZE) {
    return new PeppermillError(
      "storage_full",
      "The disk that holds the database is full.",
      "Free some space and run it again.",
    );
  }
  if (/locked|locking protocol/.test(message) || LOCK_ERRORS.includes(errcode!)) {
    return new PeppermillError(
      "store_busy",
      `The database could not be locked: ${message}.`,
      "Run it again. If no other process is writing, locking is broken on this file system: " +
        "move `folders.state`, or if only shared memory is lacking set `sqlite.journal` to " +
        "`rollback` in the site.",
    );
  }
  if (/malformed|not a database/.test(message)) return damaged(message);
  return new PeppermillError(
    "store_unavailable",
    `The database failed: ${message}.`,
    "Check the disk and run it again.",
  );
}

export function damaged(finding: string): PeppermillError {
  return new PeppermillError(
    "store_damaged",
    `The database is damaged: ${finding}.`,
    "Move the state folder away, and run `peppermill restore < BACKUP`.",
  );
}

const [READONLY_ROLLBACK, IOERR_SHMSIZE] = [776, 4874];
/** SQLITE_IOERR_UNLOCK, _RDLOCK, _CHECKRESERVEDLOCK, _LOCK, _SHMOPEN, _SHMLOCK and _SHMMAP. */
const LOCK_ERRORS = [2058, 2314, 3594, 3850, 4618, 5130, 5386];
