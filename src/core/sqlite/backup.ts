/** Copying the database out, and putting a copy in the place of a lost one. @module */
import { backup, DatabaseSync } from "node:sqlite";
import { PeppermillError } from "../../platform/errors.ts";
import {
  lockPrivateFolder,
  lookAt,
  readPieces,
  removeIfPresent,
  syncAndTidy,
  writeIncoming,
} from "../../platform/files.ts";
import type { EdgeSite } from "../../site/site.ts";
import { refuseNewer } from "../ledger/format.ts";
import type { Store } from "../ledger/mutation.ts";
import { INCONSISTENT } from "../sql/consistency.ts";
import type { Connection } from "../sql/query.ts";
import { notABackup, readBackup, writeBackup } from "./backup_file.ts";
import { WRITE_TIMEOUT } from "./connection.ts";
import {
  closeOnError,
  damaged,
  databasePath,
  explainSqlite,
  formatOf,
  oldestGate,
  openDatabase,
} from "./open.ts";
import { configure, storeOver } from "./store.ts";

/** The suffixes of the files that SQLite puts beside a database. */
const SIDE_FILES = ["-wal", "-shm", "-journal"];

/** Hands one consistent copy to `write`, once it is known to restore. Gates and writers carry on. */
export async function backUpDatabase(
  site: EdgeSite,
  write: (piece: Uint8Array) => void,
): Promise<void> {
  using copy = await takeCopy(site).catch((error) => Promise.reject(explainSqlite(error)));
  await writeBackup(readPieces(copy), write);
}

async function takeCopy(site: EdgeSite): Promise<Deno.FsFile> {
  using db = openDatabase(site, { readOnly: false, timeout: WRITE_TIMEOUT });
  using _ = await lockAndTidy(site.folders.state);
  const path = writeIncoming(site.folders.state, []);
  // All pages are copied in one step, because a write between two steps would restart the copy.
  await backup(db, path, { rate: 2 ** 31 - 1 });
  {
    using copy = new DatabaseSync(path);
    const flaw = findFlaw(copy);
    if (flaw) throw damaged(flaw);
  }
  return Deno.openSync(path);
}

/** Reads every page of the home's database, and throws if one is damaged. */
export function checkPages(site: EdgeSite): void {
  try {
    using db = openDatabase(site, { readOnly: false, timeout: WRITE_TIMEOUT });
    const finding = check(db, "quick_check");
    if (finding) throw damaged(finding);
  } catch (error) {
    throw explainSqlite(error);
  }
}

function check(db: DatabaseSync, pragma: string): string | undefined {
  const finding = db.prepare(`PRAGMA ${pragma}(1)`).get()![pragma] as string;
  return finding === "ok" ? undefined : finding.replace(/^\*+.*\n/, "").split("\n")[0];
}

/** `backup` and `restore` share this test, so that a backup which succeeded also restores. */
function findFlaw(db: DatabaseSync): string | undefined {
  return check(db, "integrity_check") ??
    (db.prepare(INCONSISTENT).get() && "a credential differs from its own history");
}

export interface Candidate<Tx> {
  store: Store<Tx>;
  digest: string;
  format: number;
}

export function occupied(path: string, site: EdgeSite): PeppermillError {
  return new PeppermillError(
    "conflict",
    `${path} exists, and a restore never overwrites a database.`,
    `Move ${databasePath(site)}* to another folder, and run it again.`,
  );
}

/** The digest of a backup. It also tidies up after a restore that was cut off at its very end. */
export async function digestOfBackup(site: EdgeSite, input: Iterable<Uint8Array>): Promise<string> {
  using _ = await lockAndTidy(site.folders.state);
  const { pieces, found } = await readBackup(input);
  for (const _ of pieces);
  return found.digest;
}

/**
 * Installs a backup as the home's database, once it is whole and `accept` has not thrown. If there is
 * a database already, it reads no input and gives undefined.
 */
export async function restoreDatabase<Tx, Result>(
  site: EdgeSite,
  input: Iterable<Uint8Array>,
  ports: (db: Connection) => Tx,
  accept: (candidate: Candidate<Tx>) => Promise<Result>,
): Promise<Result | undefined> {
  using _ = await lockAndTidy(site.folders.state);
  const target = databasePath(site);
  if (lookAt(target)) return;
  // A log left by the lost database would be played into the restored one.
  const obstacle = SIDE_FILES.map((suffix) => target + suffix).find(lookAt);
  if (obstacle) throw occupied(obstacle, site);
  const { pieces, found } = await readBackup(input);
  const path = writeIncoming(site.folders.state, pieces);
  const format = inspectCopy(path, found.hasChecksum);
  let result: Result;
  {
    using store = storeOver(site, path, ports, () => openCopy(path, "rollback"));
    result = await accept({ store: store.inAnyState, digest: found.digest, format });
  }
  openCopy(path, site.sqlite.journal).close();
  // A crash before this link leaves no database, and one after it leaves a whole one.
  Deno.linkSync(path, target);
  return result;
}

/** Refuses a copy that is no sound Peppermill database, and gives its format. */
function inspectCopy(path: string, hasChecksum: boolean): number {
  try {
    using db = new DatabaseSync(path);
    const format = oldestGate(db) && formatOf(db);
    refuseNewer(format);
    if (format === 0) throw notABackup("it is empty");
    if (format > 1 && !hasChecksum) throw notABackup("its checksum is cut off");
    const flaw = findFlaw(db);
    if (flaw) throw notABackup(flaw);
    return format;
  } catch (thrown) {
    const error = explainSqlite(thrown);
    const isTheInput = error.code === "store_damaged" || /not a Peppermill/.test(error.message);
    throw isTheInput ? notABackup(error.message.replace(/\.$/, "").toLowerCase()) : error;
  }
}

function openCopy(path: string, journal: EdgeSite["sqlite"]["journal"]): DatabaseSync {
  try {
    const db = new DatabaseSync(path);
    return closeOnError(db, () => configure(db, journal));
  } catch (error) {
    throw explainSqlite(error);
  }
}

/** Locks the folder, and leaves no temporary file of SQLite's in it, before or after. */
async function lockAndTidy(folder: string): Promise<Disposable> {
  const lock = await lockPrivateFolder(folder);
  const clear = () =>
    SIDE_FILES.forEach((suffix) => removeIfPresent(`${folder}/.incoming${suffix}`));
  clear();
  return {
    [Symbol.dispose]() {
      using _ = lock;
      clear();
      syncAndTidy(folder);
    },
  };
}
