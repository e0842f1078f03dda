/** Putting a verified package in a folder. Nothing of it is visible before all of it has been checked. @module */
import { dirname } from "node:path";
import { PeppermillError } from "../../../platform/errors.ts";
import { holdFolder, lookAt, syncFolder, writeAll } from "../../../platform/files.ts";
import { bytesOf, lockDigest, MANIFEST_NAME, type Pointer } from "../formats.ts";
import { type Fill, findDifference } from "./compare.ts";

/** `<project>.<name>.<generation>.<the start of the lock's digest>` */
const GENERATION = /^([a-z\d-]+\.[a-z\d-]+)\.(\d+)\.\w{16}$/;

/**
 * Unpacks into a new folder below `root`, and replaces the file `current`, which names that folder.
 * The one that it named before is kept, for whoever is still using it. With the same
 * pointer again, the folder is compared with the signed files, and replaced only if it differs.
 */
export async function switchTo(
  root: string,
  { projectId, lock, generation }: Pointer,
  fill: Fill,
): Promise<{ path: string; repaired?: string }> {
  using _ = await holdFolder(root);
  const before = lookAt(`${root}/current`) ? Deno.readTextFileSync(`${root}/current`).trim() : "";
  const wanted = `${projectId}.${lock.name}`;
  const [, holder = wanted, held = 0] = GENERATION.exec(before) ?? [];
  if (holder !== wanted || +held > generation) {
    throw new PeppermillError(
      "conflict",
      `${root} holds generation ${held} of ${holder}, and the pointer is older or another package's.`,
      "Use a current pointer, or another folder.",
    );
  }
  const name = `${holder}.${generation}.${lockDigest(lock).slice(0, 16)}`;
  if (name === before && lookAt(`${root}/${name}`)) {
    const repaired = await findDifference(`${root}/${name}`, fill);
    if (repaired) await replaceFolder(`${root}/${name}`, fill);
    return { path: `${root}/${name}`, repaired };
  }
  remove(`${root}/${name}`);
  await unpack(`${root}/${name}`, fill);
  // A crash before the rename leaves `current` as it was, and a folder that the next run replaces.
  remove(`${root}/current.new`);
  writeDurably(`${root}/current.new`, new TextEncoder().encode(`${name}\n`));
  syncFolder(root);
  Deno.renameSync(`${root}/current.new`, `${root}/current`);
  syncFolder(root);
  for (const { name: other } of Deno.readDirSync(root)) {
    // A repair that was cut off leaves a folder with a suffix.
    const isOurs = GENERATION.test(other.replace(/\.peppermill-(new|old)$/, ""));
    if (isOurs && other !== name && other !== before) remove(`${root}/${other}`);
  }
  return { path: `${root}/${name}` };
}

/** Unpacks to exactly this path. What an earlier run left there is missing for a moment. */
export async function putAt(path: string, fill: Fill): Promise<{ path: string }> {
  using _ = await holdFolder(dirname(path));
  if (lookAt(path) && !lookAt(`${path}/${MANIFEST_NAME}`)) {
    throw new PeppermillError(
      "conflict",
      `${path} exists, and is no package.`,
      "Name a folder that does not exist yet.",
    );
  }
  await replaceFolder(path, fill);
  return { path };
}

async function replaceFolder(path: string, fill: Fill): Promise<void> {
  const [fresh, old] = [`${path}.peppermill-new`, `${path}.peppermill-old`];
  remove(fresh);
  await unpack(fresh, fill);
  remove(old);
  if (lookAt(path)) Deno.renameSync(path, old);
  Deno.renameSync(fresh, path);
  syncFolder(dirname(path));
  remove(old);
}

async function unpack(folder: string, fill: Fill): Promise<void> {
  Deno.mkdirSync(folder, { mode: 0o700 });
  const folders = new Set([folder]);
  const syncs: Promise<void>[] = [];
  try {
    const { manifest } = await fill((entry) => {
      const path = `${folder}/${entry.path}`;
      for (let up = dirname(path); !folders.has(up); up = dirname(up)) folders.add(up);
      Deno.mkdirSync(dirname(path), { recursive: true });
      const file = Deno.openSync(path, { write: true, createNew: true });
      Deno.chmodSync(path, entry.executable ? 0o755 : 0o644);
      return {
        write: (piece) => writeAll(file, piece),
        [Symbol.dispose]() {
          // The disk syncs this file while the next arrives. A failure surfaces below.
          const synced = file.sync().finally(() => file.close());
          synced.catch(() => {});
          syncs.push(synced);
        },
      };
    });
    writeDurably(`${folder}/${MANIFEST_NAME}`, bytesOf(manifest));
    await Promise.all(syncs);
    for (const one of folders) {
      Deno.chmodSync(one, 0o755);
      syncFolder(one);
    }
  } catch (error) {
    remove(folder);
    throw error;
  }
}

function remove(folder: string): void {
  if (lookAt(folder)) Deno.removeSync(folder, { recursive: true });
}

function writeDurably(path: string, content: Uint8Array): void {
  using file = Deno.openSync(path, { write: true, createNew: true });
  Deno.chmodSync(path, 0o644);
  writeAll(file, content);
  file.syncSync();
}
