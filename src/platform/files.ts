/** Private files that survive a power cut. All writes are synchronous and in a fixed order. @module */
import { PeppermillError } from "./errors.ts";
import { quote } from "./shell.ts";
import { pause, SECOND } from "./time.ts";

/** Where a file is written before it gets its name. Callers hold a lock, so one name is enough. */
const INCOMING = ".incoming";

const UID = Deno.uid();

/** What is at `path`, without following a link; undefined if nothing is. */
export function lookAt(path: string): Deno.FileInfo | undefined {
  try {
    return Deno.lstatSync(path);
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}

/** Ask before using an optional path, because on a terminal Deno would stop to prompt for it. */
export function isGranted(name: "read" | "write", path: string): boolean {
  return Deno.permissions.querySync({ name, path }).state === "granted";
}

/** As `lookAt`, refusing anything that is not this user's own private file or folder. */
export function lookAtPrivate(path: string, kind: "file" | "folder"): Deno.FileInfo | undefined {
  const info = lookAt(path);
  if (!info) return undefined;
  if (kind === "file" ? !info.isFile : !info.isDirectory) {
    throw new PeppermillError(
      "unsafe_file",
      `${path} is not a plain ${kind}. Links are not followed.`,
      `Put the ${kind} itself there, or name its real place under \`folders\` in the site.`,
    );
  }
  if (info.uid !== UID) {
    throw new PeppermillError(
      "unsafe_file",
      `${path} belongs to user ${info.uid}, and this is user ${UID}.`,
      `Run the command as user ${info.uid}, or run \`chown ${UID} ${quote(path)}\`.`,
    );
  }
  if (info.mode! & 0o077) {
    throw new PeppermillError(
      "unsafe_file",
      `${path} is open to other users (mode ${(info.mode! & 0o777).toString(8)}).`,
      `Run \`chmod ${kind === "file" ? 600 : 700} ${quote(path)}\`.`,
    );
  }
  return info;
}

/** Closes this user's own file or folder to all others, if it is there. */
export function makePrivate(path: string): void {
  const info = lookAt(path);
  const mode = info?.isDirectory ? 0o700 : 0o600;
  if (info?.uid === UID && !info.isSymlink && (info.mode! & 0o777) !== mode) {
    Deno.chmodSync(path, mode);
  }
}

/** The wait for a lock that is held for a few writes, and for one that is held for a whole job. */
const [BRIEF_WAIT, LONG_WAIT] = [10 * SECOND, 30 * SECOND];
const RETRY = 2;

/** Gives a function that tries once for the lock, and throws when `patience` has run out. */
function lockTaker(file: Deno.FsFile, path: string, patience: number): () => boolean {
  const deadline = performance.now() + patience;
  return () => {
    try {
      if (file.tryLockSync(true)) return true;
    } catch (error) {
      file.close();
      throw new PeppermillError(
        "store_busy",
        `Locking is broken in ${path}: ${(error as Error).message}.`,
        "Move the folder, under `folders` in the site, to a file system that can lock.",
      );
    }
    if (performance.now() < deadline) return false;
    file.close();
    throw new PeppermillError(
      "store_busy",
      `Another process has held the lock on ${path} for ${patience / SECOND} seconds.`,
      "Wait for it to finish, or end it.",
    );
  };
}

/** Opens a file or folder, and keeps other processes that lock it out until it is disposed of. */
export async function waitForLock(
  path: string,
  patience: number,
  options?: Deno.OpenOptions,
): Promise<Deno.FsFile> {
  const file = Deno.openSync(path, options);
  const take = lockTaker(file, path, patience);
  while (!take()) await pause(RETRY);
  return file;
}

/** Makes a private folder if need be, and locks it. */
export function lockPrivateFolder(folder: string, patience = LONG_WAIT): Promise<Deno.FsFile> {
  makePrivateFolder(folder);
  return waitForLock(folder, patience);
}

/** As `lockPrivateFolder`, but its wait blocks the thread, so only commands may use it. */
export function lockFolder(path: string): Deno.FsFile {
  makePrivateFolder(path);
  const folder = Deno.openSync(path);
  const take = lockTaker(folder, path, LONG_WAIT);
  while (!take()) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY);
  return folder;
}

/** Makes a private folder if need be, and does brief work under its lock. */
export async function underLock<T>(folder: string, work: () => T): Promise<T> {
  using _ = await lockPrivateFolder(folder, BRIEF_WAIT);
  return work();
}

/** Makes a folder that others may read if need be, and locks it. */
export async function holdFolder(folder: string): Promise<Disposable> {
  Deno.mkdirSync(folder, { recursive: true });
  return await waitForLock(folder, LONG_WAIT);
}

/** The names in a private folder that end in `suffix`, without it. */
export function namesIn(folder: string, suffix: string): string[] {
  if (!lookAtPrivate(folder, "folder")) return [];
  return Array.from(Deno.readDirSync(folder), ({ name }) => name)
    .filter((name) => name.endsWith(suffix))
    .map((name) => name.slice(0, -suffix.length))
    .sort();
}

/**
 * The parent lies outside the sandbox and cannot be synced. Journalling file systems commit the
 * new entry with the first sync of the folder itself.
 */
export function makePrivateFolder(folder: string): void {
  // A command that only reads the folder, under its lock, has no grant to make it.
  if (!lookAt(folder)) Deno.mkdirSync(folder, { recursive: true, mode: 0o700 });
  lookAtPrivate(folder, "folder");
}

export function syncFolder(folder: string): void {
  using handle = Deno.openSync(folder);
  handle.syncSync();
}

export function writeAll(to: { writeSync(bytes: Uint8Array): number }, bytes: Uint8Array): void {
  for (let done = 0; done < bytes.length;) done += to.writeSync(bytes.subarray(done));
}

/** Yields what `from` holds, piece by piece. A piece is valid until the next is asked for. */
export function* readPieces(
  from: { readSync(buffer: Uint8Array): number | null },
): Generator<Uint8Array> {
  const buffer = new Uint8Array(64 * 1024);
  for (let size; (size = from.readSync(buffer)) !== null;) yield buffer.subarray(0, size);
}

/**
 * Gives `folder/name` this content, whole or not at all, unless the name is taken: nothing is ever
 * replaced. Either way the name is durable on return.
 */
export function publish(folder: string, name: string, content: Uint8Array): void {
  makePrivateFolder(folder);
  if (lookAt(`${folder}/${name}`)) return syncAndTidy(folder);
  try {
    Deno.linkSync(writeIncoming(folder, [content]), `${folder}/${name}`);
  } finally {
    syncAndTidy(folder);
  }
}

/** Gives `folder/name` this content in one step, in the place of what it had. */
export function replace(folder: string, name: string, content: Uint8Array): void {
  Deno.renameSync(writeIncoming(folder, [content]), `${folder}/${name}`);
  syncFolder(folder);
}

/** Writes and syncs the folder's temporary file, and returns its path. */
export function writeIncoming(folder: string, pieces: Iterable<Uint8Array>): string {
  const path = `${folder}/${INCOMING}`;
  // One left by a crash may share its inode with a published file, so it is never reopened.
  removeIfPresent(path);
  using file = Deno.openSync(path, { write: true, createNew: true, mode: 0o600 });
  for (const piece of pieces) writeAll(file, piece);
  file.syncSync();
  return path;
}

/** Removes the folder's temporary file, and makes its entries durable. */
export function syncAndTidy(folder: string): void {
  removeIfPresent(`${folder}/${INCOMING}`);
  syncFolder(folder);
}

export function removeIfPresent(path: string): void {
  if (lookAt(path)) Deno.removeSync(path);
}
