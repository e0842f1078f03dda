/** AES-256-GCM. What it gives is the nonce, the ciphertext and the tag, in that order. @module */
import { Buffer } from "node:buffer";
import { createCipheriv, createDecipheriv } from "node:crypto";

export const KEY_BYTES = 32;
const [NONCE_BYTES, TAG_BYTES] = [12, 16];

/** From this size on WebCrypto is the faster: four times, for 1 MiB. */
const LARGE = 16 * 1024;

export async function encrypt(
  key: Uint8Array,
  plaintext: Uint8Array,
  associated: Uint8Array,
): Promise<Uint8Array> {
  const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
  if (plaintext.length < LARGE) {
    const cipher = createCipheriv("aes-256-gcm", key, iv).setAAD(associated);
    return Buffer.concat([iv, cipher.update(plaintext), cipher.final(), cipher.getAuthTag()]);
  }
  const sealed = await crypto.subtle.encrypt(
    { name: "AES-GCM", iv, additionalData: associated as BufferSource },
    await crypto.subtle.importKey("raw", key as BufferSource, "AES-GCM", false, ["encrypt"]),
    plaintext as BufferSource,
  );
  return Buffer.concat([iv, new Uint8Array(sealed)]);
}

/** Undefined unless all of it, and the associated data, is as it was. */
export function decrypt(
  key: Uint8Array,
  sealed: Uint8Array,
  associated: Uint8Array,
): Uint8Array | undefined {
  if (sealed.length < NONCE_BYTES + TAG_BYTES) return undefined;
  const nonce = sealed.subarray(0, NONCE_BYTES);
  const cipher = createDecipheriv("aes-256-gcm", key, nonce, { authTagLength: TAG_BYTES });
  cipher.setAAD(associated).setAuthTag(sealed.subarray(-TAG_BYTES));
  const plaintext = cipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES));
  try {
    cipher.final();
    return new Uint8Array(plaintext);
  } catch {
    return undefined;
  }
}
