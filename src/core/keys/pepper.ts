/** Using a pepper: it is read, checked against the catalog, used and wiped. @module */
import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { PeppermillError } from "../../platform/errors.ts";
import type { Key, KeyReader } from "./key.ts";

export const KEY_BYTES = 32;

type Named = Pick<Key, "keyId" | "digest">;

// Scratch space, so that a verification allocates no buffers. Every use is synchronous.
const DOMAIN = new TextEncoder().encode("peppermill.key.v1\0");
const blankHash = sha256.create();
const hash = sha256.create();
const mac = hmac.create(sha256, new Uint8Array(KEY_BYTES));
const input = new Uint8Array(256);
const output = new Uint8Array(32);
const expected = new Uint8Array(32);

/** The public name of some material: hex SHA-256 of `peppermill.key.v1`, NUL and the bytes. */
export function materialDigest(material: Uint8Array): string {
  blankHash._cloneInto(hash).update(DOMAIN).update(material).digestInto(output);
  hash.destroy();
  return output.toHex();
}

/** The material of exactly this pepper, if it is what the catalog recorded. The caller wipes it. */
export function readMaterial(folder: KeyReader, { keyId, digest }: Named): Uint8Array {
  const material = folder.read(keyId);
  if (material && materialDigest(material) === digest) return material;
  material?.fill(0);
  const restore = `run \`peppermill key restore ${keyId}\``;
  throw new PeppermillError(
    "key_unavailable",
    material
      ? `The file of pepper ${keyId} in ${folder.path} is not what the catalog recorded.`
      : `Pepper ${keyId} is missing from ${folder.path}.`,
    material ? `Move the file away, then ${restore}.` : `To copy it back, ${restore}.`,
  );
}

/** HMAC-SHA-256 under one pepper. Disposing of it wipes the pepper. */
export class Pepper implements Disposable {
  readonly #keyed: typeof mac;

  /** Takes the material, and wipes it. */
  constructor(material: Uint8Array) {
    this.#keyed = hmac.create(sha256, material);
    material.fill(0);
  }

  static open(folder: KeyReader, key: Named): Pepper {
    return new Pepper(readMaterial(folder, key));
  }

  /** The hex HMAC of `message`, which holds one byte a character and 256 at most. */
  digest(message: string): string {
    return this.#sign(message).toHex();
  }

  /** Whether `digest` is that of `message`, in a time that does not depend on where they differ. */
  matches(message: string, digest: string): boolean {
    // By hand, because node:crypto would add 6 MiB to a gate.
    const actual = this.#sign(message);
    let difference = expected.setFromHex(digest).written ^ actual.length;
    for (let i = 0; i < actual.length; i++) difference |= actual[i] ^ expected[i];
    return difference === 0;
  }

  #sign(message: string): Uint8Array {
    for (let i = 0; i < message.length; i++) input[i] = message.charCodeAt(i);
    this.#keyed._cloneInto(mac).update(input.subarray(0, message.length)).digestInto(output);
    return output;
  }

  [Symbol.dispose](): void {
    this.#keyed.destroy();
    input.fill(0);
  }
}
