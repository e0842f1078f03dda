/** Output keys as files: `<key ID>.key` holds 32 bytes. It needs nothing installed. @module */
import { PeppermillError } from "../../../../platform/errors.ts";
import { readHanded } from "../../../../platform/input.ts";
import { decrypt, encrypt, KEY_BYTES } from "../../cipher.ts";
import type { Wrapper } from "../../kms_ports.ts";

export const SUFFIX = ".key";

/** A nonce, a data key and a tag are 60 bytes, which is 80 characters of base64. */
const WRAPPED = /^[A-Za-z\d+/]{80}$/;

/** Reads the key for each call, so that none outlives its file. */
export function fileKeyring(folder: string): Wrapper {
  async function withKey<T>(keyId: string, use: (key: Uint8Array) => T): Promise<Awaited<T>> {
    const key = readHanded(`${folder}/${keyId}${SUFFIX}`, KEY_BYTES);
    if (key?.length !== KEY_BYTES) {
      throw new PeppermillError("key_unavailable", `${folder} has no output key ${keyId}.`);
    }
    try {
      return await use(key);
    } finally {
      key.fill(0);
    }
  }
  return {
    wrap: (keyId, dataKey, context) =>
      withKey(keyId, async (key) => (await encrypt(key, dataKey, context)).toBase64()),
    unwrap: (keyId, wrapped, context) =>
      withKey(
        keyId,
        (key) =>
          WRAPPED.test(wrapped) ? decrypt(key, Uint8Array.fromBase64(wrapped), context) : undefined,
      ),
  };
}
