/** Comparing a database that is being restored with the peppers on disk. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { inspect, keysOnDisk, putCopies } from "../keys/copies.ts";
import { activateAfter, type Copies, findKey, type KeyTx } from "../keys/key.ts";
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
  const key = { keyId: entry.keyId!, digest: entry.detail?.digest ?? null };
  const { keyId } = key;
  const known = await tx.keys.get(keyId);
  const from = goodCopy(copies, key);
  if (!from || (known && known.state !== "staged")) return false;
  const proofs = putCopies(copies, keyId, readMaterial(copies[from], key));
  if (!known) await tx.keys.add({ keyId, state: "staged", ...proofs, createdAt: now });
  await activateAfter(tx, await findKey(tx, "active"), { keyId, ...proofs, at: now });
  return true;
}

export interface PepperMismatch {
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
): Promise<PepperMismatch> {
  const keys = (await tx.keys.list()).filter(hasMaterial);
  for (const key of keys) {
    const { fault } = inspect(copies.keyring, key);
    if (fault) throw fault;
  }
  if (keys.length > 0 && !keys.some((key) => goodCopy(copies, key)) && !withoutKeys) {
    throw new PeppermillError(
      "key_unavailable",
      `None of this database's peppers (${keys.map(({ keyId }) => keyId).join(", ")}) is in ` +
        `${copies.keyring.path} or ${copies.backup.path}, so none of its tokens would verify.`,
      "Put the pepper backup in place, restore again, then run `peppermill key restore`. " +
        "If the peppers are gone for good, add `--without-keys`.",
    );
  }
  return {
    missingKeys: keys.filter((key) => inspect(copies.keyring, key).condition !== "ok")
      .map(({ keyId }) => keyId),
    unknownKeys: keysOnDisk(copies).filter((id) => !keys.some(({ keyId }) => keyId === id)),
  };
}
