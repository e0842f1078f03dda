/** The trust file: which signing keys may sign for which publisher, and when. @module */
import * as v from "valibot";
import { digest } from "../../platform/digest.ts";
import { DnsLabel, Id, Instant, matching, record } from "../../platform/fields.ts";
import { formatInstant } from "../../platform/time.ts";
import { type Lock, refuse, signedBytes } from "./formats.ts";

/** The same key always has the same ID. */
export function keyIdOf(publicKey: string): string {
  return digest("publisher", publicKey).slice(0, 16);
}

const Key = v.pipe(
  record({
    publisher: DnsLabel,
    keyId: Id,
    publicKey: matching(/^[\w-]{43}$/, "must be an Ed25519 key in base64url"),
    notBefore: Instant,
    notAfter: Instant,
    revoked: v.optional(v.boolean("must be true or false"), false),
  }),
  v.check(
    ({ keyId, publicKey }) => keyId === keyIdOf(publicKey),
    "has a keyId that is not its key's",
  ),
);

export const Trust = v.pipe(
  record({ keys: v.array(Key, "must be a list") }),
  v.check(
    ({ keys }) => new Set(keys.map(({ keyId }) => keyId)).size === keys.length,
    "lists a key twice",
  ),
);
export type Trust = v.InferOutput<typeof Trust>;

/** The key that must have signed. Its validity is judged at `at`, and a revocation holds for all time. */
export function trustedKey(trust: Trust, { publisher, keyId }: Lock, at: number): string {
  const key = trust.keys.find((key) => key.keyId === keyId && key.publisher === publisher) ??
    refuse(`The trust file has no key ${keyId} for the publisher ${publisher}.`);
  if (key.revoked) refuse(`Key ${keyId} of ${publisher} is revoked.`);
  if (at >= key.notBefore && at < key.notAfter) return key.publicKey;
  const period = `${formatInstant(key.notBefore)} to ${formatInstant(key.notAfter)}`;
  return refuse(`Key ${keyId} of ${publisher} is valid only from ${period}.`);
}

export async function requireSigned(
  lock: Lock,
  publicKey: string,
  signature: Uint8Array<ArrayBuffer>,
): Promise<void> {
  const bytes = Uint8Array.fromBase64(publicKey, { alphabet: "base64url" });
  const key = await crypto.subtle.importKey("raw", bytes, "Ed25519", false, ["verify"]);
  if (await crypto.subtle.verify("Ed25519", key, signature, signedBytes(lock))) return;
  refuse(`The signature is not that of key ${lock.keyId} for this lock.`);
}
