/** Comparing a database that is being restored with the peppers on disk. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { inspect, keysOnDisk, putCopies } from "../keys/copies.ts";
import { type Copies, findKey, type Key, type KeyTx } from "../keys/key.ts";
import { readMaterial } from "../keys/pepper.ts";
import { goodCopy, hasMaterial } from "../keys/restore.ts";
import type { Entry } from "./entry.ts";

/** Activates a pepper again that was activated after the backup, if its files are still there. */
export async function reactivate(
  copies: Copies,
  tx: KeyTx,
  entry: Entry,
  now: number,
): Promise<boolean> {
  const [keyId, digest] = [entry.keyId!, entry.detail?.digest ?? null];
  const known = await tx.keys.get(keyId);
  const from = goodCopy(copies, { keyId, digest } as Key);
  if (!from || (known && known.state !== "staged")) return false;
  const proofs = putCopies(copies, keyId, readMaterial(copies[from], { keyId, digest }));
  if (!known) await tx.keys.add({ keyId, state: "staged", ...proofs, createdAt: now });
  const previous = await findKey(tx, "active");
  const generation = (previous?.generation ?? 0) + 1;
  await tx.keys.activate({
    generation,
    keyId,
    previousKeyId: previous?.keyId ?? null,
    ...proofs,
    at: now,
  });
  return true;
}

export interface Peppers {
  /** In the database, and not in the keyring. */
  missingKeys: string[];
  /** On disk, and not in the database. */
  unknownKeys: string[];
}

/** Refuses a database none of whose peppers can be found. A file that cannot be read is no loss. */
export async function comparePeppers(
  copies: Copies,
  tx: KeyTx,
  withoutKeys: boolean,
): Promise<Peppers> {
  const keys = (await tx.keys.list()).filter(hasMaterial);
  for (const key of keys) {
    const { fault } = inspect(copies.keyring, key);
    if (fault) throw fault;
  }
  if (keys.length > 0 && !keys.some((key) => goodCopy(copies, key)) && !withoutKeys) {
    throw new PeppermillError(
      "key_unavailable",
      `None of this database's keys (${keys.map(({ keyId }) => keyId).join(", ")}) is in ` +
        `${copies.keyring.path} or ${copies.backup.path}, so none of its tokens would verify.`,
      "Put the key backup in place, restore again, then run `peppermill key restore`. " +
        "If the keys are gone for good, add `--without-keys`.",
    );
  }
  return {
    missingKeys: keys.filter((key) => inspect(copies.keyring, key).condition !== "ok")
      .map(({ keyId }) => keyId),
    unknownKeys: keysOnDisk(copies).filter((id) => !keys.some(({ keyId }) => keyId === id)),
  };
}
