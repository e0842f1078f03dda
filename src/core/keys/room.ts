/** Where a new pepper may be written: under a reserved ID, with room, and on the real backup. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { inspect, keysOnDisk } from "./copies.ts";
import { drainAdvice } from "./drain_commands.ts";
import { type Copies, type Key, type KeyTx, MOST_KEYS, ROLES } from "./key.ts";
import { materialDigest, readMaterial } from "./pepper.ts";
import { hasMaterial } from "./restore.ts";
import { isWeak } from "./strength.ts";

/**
 * The first of the reserved IDs whose files hold one sound pepper. One with no file is usable only by
 * the run that reserved it, as `own`: before a restore, it may already have named another pepper.
 */
export function usableReservation(
  copies: Copies,
  reserved: string[],
  own?: string,
): string | undefined {
  return reserved.find((keyId) => {
    const digests = ROLES.flatMap((role) => {
      const material = copies[role].read(keyId);
      const digest = material && materialDigest(material);
      material?.fill(0);
      return digest ?? [];
    });
    if (digests.length === 0) return keyId === own;
    return digests.every((digest) => digest === digests[0] && !isWeak({ digest }));
  });
}

/** Refuses a new pepper unless the backup is in place and there is room. `keyId` is not counted. */
export async function requireRoom(copies: Copies, tx: KeyTx, keyId?: string): Promise<void> {
  requireMounted(copies, await tx.keys.list());
  // An interrupted rotation's files are not counted, or they could keep that rotation from finishing.
  const exempt = [keyId, ...await tx.keys.reserved()];
  if (keysOnDisk(copies).filter((id) => !exempt.includes(id)).length < MOST_KEYS) return;
  throw new PeppermillError(
    "keyring_full",
    `The keyring already holds ${MOST_KEYS} peppers.`,
    `Drain a retired pepper with ${drainAdvice("KEY")}, then destroy it with ` +
      "`peppermill-gc key KEY`. `peppermill-gc discard KEY` removes a staged or orphaned pepper.",
  );
}

/** An empty mount point would take a file as readily as the device, so a known pepper must be there. */
export function requireMounted(copies: Copies, keys: Key[]): void {
  const { keyring, backup } = copies;
  const newest = keys.filter(hasMaterial).findLast((key) =>
    inspect(keyring, key).condition === "ok"
  );
  if (!newest) return;
  if (inspect(backup, newest).condition === "missing") throw missingBackup(copies, newest);
  readMaterial(backup, newest).fill(0);
}

export function missingBackup({ backup }: Copies, { keyId }: Key): PeppermillError {
  return new PeppermillError(
    "key_unavailable",
    `Pepper ${keyId} is missing from ${backup.path}.`,
    "Mount the backup device there first. If the device is new or has lost the file, then run " +
      `\`peppermill key restore ${keyId}\`.`,
  );
}
