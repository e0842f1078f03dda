/** Copying the database out, and putting a copy in the place of a lost one. @module */
import { backup, DatabaseSync } from "node:sqlite";
import { PeppermillError } from "../core/errors.ts";
import {
  lockFolder,
  lookAt,
  readPieces,
  removeIfPresent,
  settleFolder,
  writeIncoming,
} from "../core/files.ts";
import type { Store } from "../core/mutation.ts";
import type { EdgeSite } from "../core/site.ts";
import type { Connection } from "../sql/query.ts";
import { databasePath, explainSqlite, oldestGate, openDatabase } from "./open.ts";
import { configure, storeOver } from "./store.ts";
import { WRITE_TIMEOUT } from "./connection.ts";

/** Hands one consistent copy to `write`, piece by piece. Gates and writers carry on meanwhile. */
export async function backUpDatabase(
  site: EdgeSite,
  write: (piece: Uint8Array) => void,
): Promise<void> {
  using copy = await takeCopy(site).catch((error) => Promise.reject(explainSqlite(error)));
  for (const piece of readPieces(copy)) write(piece);
}

async function takeCopy(site: EdgeSite): Promise<Deno.FsFile> {
  using db = openDatabase(site, { readOnly: false, timeout: WRITE_TIMEOUT });
  using _ = lockFolder(site.folders.state);
  try {
    const path = writeIncoming(site.folders.state, []);
    removeIfPresent(`${path}-journal`);
    // All pages in one step: between steps, each write would start the copy again.
    await backup(db, path, { rate: 2 ** 31 - 1 });
    return Deno.openSync(path);
  } finally {
    settleFolder(site.folders.state);
  }
}

/** Installs a copy where there is no database, once it is whole and `accept` has not thrown. */
export async function restoreDatabase<Tx, Result>(
  site: EdgeSite,
  pieces: Iterable<Uint8Array>,
  ports: (db: Connection) => Tx,
  accept: (store: Store<Tx>) => Promise<Result>,
): Promise<Result> {
  using _ = lockFolder(site.folders.state);
  const target = databasePath(site);
  // A log left by the lost database would be played into the restored one.
  const obstacle = ["", "-wal", "-shm", "-journal"].map((suffix) => target + suffix).find(lookAt);
  if (obstacle) {
    throw new PeppermillError(
      "conflict",
      `${obstacle} exists, and a restore never overwrites a database.`,
      `Move ${target}* to another folder, and run it again.`,
    );
  }
  try {
    const path = writeIncoming(site.folders.state, onlySqlite(pieces));
    removeIfPresent(`${path}-journal`);
    let result: Result;
    {
      using store = storeOver(site, path, ports, () => openCopy(path));
      result = await accept(store);
    }
    {
      using db = new DatabaseSync(path);
      configure(db, site.sqlite.journal);
    }
    Deno.linkSync(path, target);
    return result;
  } finally {
    removeIfPresent(`${site.folders.state}/.incoming-journal`);
    settleFolder(site.folders.state);
  }
}

function openCopy(path: string): DatabaseSync {
  const db = new DatabaseSync(path);
  try {
    const pragma = (name: string) => Object.values(db.prepare(`PRAGMA ${name}`).get()!)[0];
    // SQLite would read the missing end of a last page as zeros.
    const whole = oldestGate(db) > 0 && pragma("integrity_check(1)") === "ok" &&
      lookAt(path)!.size % Number(pragma("page_size")) === 0;
    if (!whole) throw new Error("it is empty or damaged");
    configure(db, "rollback");
    return db;
  } catch (error) {
    db.close();
    if (error instanceof PeppermillError && error.code === "store_newer") throw error;
    throw notABackup((error as Error).message.replace(/\.$/, ""));
  }
}

/** Stops at the first byte that is not SQLite's, before endless input has filled the disk. */
function* onlySqlite(pieces: Iterable<Uint8Array>): Generator<Uint8Array> {
  let expected = "SQLite format 3\0";
  for (const piece of pieces) {
    const start = String.fromCharCode(...piece.subarray(0, expected.length));
    if (!expected.startsWith(start)) throw notABackup("file is not a database");
    expected = expected.slice(start.length);
    yield piece;
  }
}

function notABackup(reason: string): PeppermillError {
  return new PeppermillError(
    "invalid_input",
    `Standard input is not a whole Peppermill backup: ${reason}.`,
    "Give it the output of `peppermill backup`, uncompressed.",
  );
}
