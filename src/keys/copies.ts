/** Each key has two files, one in the keyring and one in the backup. @module */
import { digest } from "../core/digest.ts";
import { explain, PeppermillError } from "../core/errors.ts";
import { type Copies, type Key, type KeyReader, MOST_KEYS, ROLES } from "./key.ts";
import { materialDigest, readMaterial } from "./pepper.ts";

export type Condition = "ok" | "missing" | "altered" | "unreadable";

/** All that is ever shown of a file: how it compares with the catalog, and its length. */
export function inspect(
  folder: KeyReader,
  key: Pick<Key, "keyId" | "digest">,
): { condition: Condition; length?: number; fault?: PeppermillError } {
  try {
    const material = folder.read(key.keyId);
    if (!material) return { condition: "missing" };
    const condition = materialDigest(material) === key.digest ? "ok" : "altered";
    return { condition, length: material.fill(0).length };
  } catch (error) {
    return { condition: "unreadable", fault: explain(error) };
  }
}

/** Checks that both files hold the key and are two files, and returns the proof of that. */
export function proveBackup(copies: Copies, key: Pick<Key, "keyId" | "digest">): string {
  const [original, copy] = ROLES.map((role) => {
    readMaterial(copies[role], key).fill(0);
    return copies[role].locate(key.keyId);
  });
  if (original.device === copy.device && original.inode === copy.inode) {
    throw new PeppermillError(
      "unsafe_file",
      `The backup of key ${key.keyId} is the keyring's own file under another name.`,
      `Remove it from ${copies.backup.path}, then run \`peppermill key restore ${key.keyId}\`.`,
    );
  }
  return digest("backup", key.keyId, key.digest!);
}

/** Gives each folder the material unless it has that key's file, and wipes the material. */
export function putCopies(
  copies: Copies,
  keyId: string,
  material: Uint8Array,
): { digest: string; backupProof: string } {
  const key = { keyId, digest: materialDigest(material) };
  try {
    requireSlot(copies, keyId);
    for (const role of ROLES) copies[role].put(keyId, material);
  } finally {
    material.fill(0);
  }
  return { digest: key.digest, backupProof: proveBackup(copies, key) };
}

/** The IDs that have a file in either folder. Each takes one of the slots. */
export function keysOnDisk(copies: Copies): string[] {
  return [...new Set(ROLES.flatMap((role) => copies[role].list()))];
}

export function requireSlot(copies: Copies, keyId: string | undefined): void {
  if (keysOnDisk(copies).filter((other) => other !== keyId).length < MOST_KEYS) return;
  throw new PeppermillError(
    "keyring_full",
    `The keyring already holds ${MOST_KEYS} keys.`,
    "Drain a retired key with `peppermill rollover start --key KEY`, then destroy it with " +
      "`peppermill-gc key KEY`. `peppermill-gc discard KEY` removes a staged or orphaned key.",
  );
}
