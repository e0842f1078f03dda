/** AES-256-GCM. What it gives is the nonce, the ciphertext and the tag, in that order. @module */
import { Buffer } from "node:buffer";
import { createCipheriv, createDecipheriv } from "node:crypto";

export const KEY_BYTES = 32;
const [NONCE_BYTES, TAG_BYTES] = [12, 16];

export function encrypt(
  key: Uint8Array,
  plaintext: Uint8Array,
  associated: Uint8Array,
): Uint8Array {
  const nonce = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
  const cipher = createCipheriv("aes-256-gcm", key, nonce).setAAD(associated);
  return Buffer.concat([nonce, cipher.update(plaintext), cipher.final(), cipher.getAuthTag()]);
}

/** Undefined unless all of it, and the associated data, is as it was. */
export function decrypt(
  key: Uint8Array,
  sealed: Uint8Array,
  associated: Uint8Array,
): Uint8Array | undefined {
  if (sealed.length < NONCE_BYTES + TAG_BYTES) return undefined;
  const cipher = createDecipheriv("aes-256-gcm", key, sealed.subarray(0, NONCE_BYTES), {
    authTagLength: TAG_BYTES,
  });
  const plaintext = cipher.setAAD(associated).setAuthTag(sealed.subarray(-TAG_BYTES)).update(
    sealed.subarray(NONCE_BYTES, -TAG_BYTES),
  );
  try {
    cipher.final();
    return new Uint8Array(plaintext);
  } catch {
    return undefined;
  }
}
