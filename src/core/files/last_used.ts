/**
 * `usage/last-used` holds one 32-bit little-endian time, in seconds, for each credential's slot.
 * It is never synced: losing it loses nothing else.
 * @module
 */
import { lookAtPrivate, makePrivateFolder, waitForLock, writeAll } from "../../platform/files.ts";
import { SECOND } from "../../platform/time.ts";
import type { Credential } from "../credentials/credential.ts";
import { PAGE_SLOTS, USAGE_PATIENCE, type UsageWriter } from "../credentials/usage.ts";

const pathIn = (folder: string): string => `${folder}/last-used`;

/** When each credential was last used, or null if no use is recorded. */
export function readLastUsed(
  folder: string,
  credentials: Pick<Credential, "slot" | "createdAt">[],
): (number | null)[] {
  if (!lookAtPrivate(pathIn(folder), "file")) return credentials.map(() => null);
  using file = Deno.openSync(pathIn(folder));
  const cell = new Uint32Array(1);
  return credentials.map(({ slot, createdAt }) => {
    file.seekSync(slot * 4, Deno.SeekMode.Start);
    const at = file.readSync(new Uint8Array(cell.buffer)) === 4 ? cell[0] * SECOND : 0;
    // After a restore, a slot may hold the use of the credential that had it before.
    return at + SECOND > createdAt ? at : null;
  });
}

export function usageWriter(folder: string): UsageWriter {
  return async (pages, now) => {
    makePrivateFolder(folder);
    lookAtPrivate(pathIn(folder), "file");
    const options = { read: true, write: true, create: true, mode: 0o600 };
    using file = await waitForLock(pathIn(folder), USAGE_PATIENCE, options);
    const times = new Uint32Array(PAGE_SLOTS);
    const bytes = new Uint8Array(times.buffer);
    for (const [page, used] of pages) {
      file.seekSync(page * bytes.length, Deno.SeekMode.Start);
      file.readSync(bytes.fill(0));
      for (const offset of used) times[offset] = now / SECOND;
      file.seekSync(page * bytes.length, Deno.SeekMode.Start);
      writeAll(file, bytes);
    }
  };
}
