/**
 * The `-wal` and `-shm` files beside a database. Anybody may delete them, or copy the database
 * without them, so a change is moved into the database file before it is reported.
 * @module
 */
import type { DatabaseSync } from "node:sqlite";
import { lookAt } from "../../platform/files.ts";
import { pause } from "../../platform/time.ts";

/** How long a change waits for readers to leave the log. A gate's reads take microseconds. */
const PATIENCE = 100;

export function isLogEmpty(path: string): boolean {
  return !lookAt(`${path}-wal`)?.size;
}

/** Moves the log into the database file, if no reader or writer is in the way. It never throws. */
export function tryEmptyLog(db: DatabaseSync, path: string): "empty" | "busy" | "failed" {
  try {
    db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    return isLogEmpty(path) ? "empty" : "busy";
  } catch {
    return "failed";
  }
}

/**
 * Call this after each commit. It always changes the database file's time, which tells a gate to open
 * the files anew. A gate whose log was deleted would otherwise miss the commit.
 */
export async function emptyLog(db: DatabaseSync, path: string): Promise<void> {
  const deadline = performance.now() + PATIENCE;
  let outcome;
  while ((outcome = tryEmptyLog(db, path)) === "busy" && performance.now() < deadline) {
    await pause(1);
  }
  if (outcome === "empty") return;
  // The commit is durable in the log, so nothing here may fail it. The next command tries again.
  await Deno.utime(path, new Date(), new Date()).catch(() => {});
}

/** This process's lasting connections, with the files that each had when it was opened. */
const watched = new Map<DatabaseSync, { file: string; log: string }>();

/** Tells a file from another that has taken its name. */
export function inodeOf(info: Deno.FileInfo | undefined): string {
  return `${info?.dev} ${info?.ino}`;
}

function filesOf(path: string): { file: string; log: string } {
  const inode = (suffix: string) => inodeOf(lookAt(path + suffix));
  return { file: inode(""), log: `${inode("-wal")} ${inode("-shm")}` };
}

export function watchLog(db: DatabaseSync, path: string): void {
  watched.set(db, filesOf(path));
}

/**
 * Closes every connection to this database whose log was deleted. All must go before a new one is
 * opened, because SQLite would give that one the shared memory which the process already has.
 */
export function closeOrphans(path: string): void {
  const now = filesOf(path);
  for (const [db, { file, log }] of watched) {
    if (db.isOpen && file === now.file && log !== now.log) db.close();
    if (!db.isOpen) watched.delete(db);
  }
}
