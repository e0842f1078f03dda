/** What an interrupted write can leave in a pepper's file, and what is therefore no secret. @module */
import type { Key } from "./key.ts";
import { KEY_BYTES, materialDigest } from "./pepper.ts";

/** A file of any other length is read as empty. */
const WEAK_DIGESTS = [0, KEY_BYTES].map((length) => materialDigest(new Uint8Array(length)));

/** Whether the material is empty or all zero, so that anybody can compute its HMACs. */
export function isWeak({ digest }: Pick<Key, "digest">): boolean {
  return WEAK_DIGESTS.includes(digest!);
}
