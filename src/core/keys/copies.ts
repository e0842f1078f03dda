/** Each pepper has two files, one in the keyring and one in the backup. @module */
import { digest } from "../../platform/digest.ts";
import { explain, PeppermillError } from "../../platform/errors.ts";
import { quote } from "../../platform/shell.ts";
import { type Copies, type Key, type KeyReader, type KeyTx, ROLES } from "./key.ts";
import { materialDigest, readMaterial } from "./pepper.ts";
import { isWeak } from "./strength.ts";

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

/** Whether neither folder has the pepper as recorded. An unreadable file may still be good. */
export function isLost(copies: Copies, key: Key): boolean {
  return ROLES.every((role) =>
    ["missing", "altered"].includes(inspect(copies[role], key).condition)
  );
}

/** The pepper that is to be activated next. One that is weak or lost is left to be discarded. */
export async function findStaged(copies: Copies, tx: KeyTx): Promise<Key | undefined> {
  const staged = (await tx.keys.list()).filter(({ state }) => state === "staged");
  return staged.find((key) => !isWeak(key) && !isLost(copies, key));
}

/** Checks that both files hold the pepper and are two files, and returns the proof of that. */
export function proveBackup(copies: Copies, key: Pick<Key, "keyId" | "digest">): string {
  const [original, copy] = ROLES.map((role) => {
    readMaterial(copies[role], key).fill(0);
    return copies[role].locate(key.keyId);
  });
  if (original.device === copy.device && original.inode === copy.inode) {
    throw new PeppermillError(
      "unsafe_file",
      `The backup of pepper ${key.keyId} is the keyring's own file under another name.`,
      recopyAdvice(copies.backup, key.keyId),
    );
  }
  return digest("backup", key.keyId, key.digest!);
}

/** How to replace a bad file of a pepper whose other copy is good. */
export function recopyAdvice({ path }: KeyReader, keyId: string): string {
  const file = quote(`${path}/${keyId}.pepper`);
  return `Run \`rm ${file}\`, then \`peppermill key restore ${keyId}\`.`;
}

/** Gives each folder the material unless it has that pepper's file, and wipes the material. */
export function putCopies(
  copies: Copies,
  keyId: string,
  material: Uint8Array,
): { digest: string; backupProof: string } {
  const key = { keyId, digest: materialDigest(material) };
  try {
    for (const role of ROLES) copies[role].put(keyId, material);
  } finally {
    material.fill(0);
  }
  return { digest: key.digest, backupProof: proveBackup(copies, key) };
}

/** The IDs that have a file in either folder. Each counts against `MOST_KEYS`. */
export function keysOnDisk(copies: Copies): string[] {
  return [...new Set(ROLES.flatMap((role) => copies[role].list()))];
}
