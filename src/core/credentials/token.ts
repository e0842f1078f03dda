/** The forms that a token takes, and what each claims. @module */
import { sha256 } from "@noble/hashes/sha2.js";
import crc32 from "crc-32";
import { base62 } from "../../platform/ids.ts";

/** How a credential's digest is made from its token. */
export type Scheme = "native" | "qinglong" | "imported";

export interface Claim {
  scheme: Scheme;
  /** The one index entry to read: a credential ID, or `#` and a prefix of an imported token's hash. */
  lookupId: string;
  /** What the pepper signs, one byte a character. */
  message: string;
}

export const SHORTEST_TOKEN = 20;
export const LONGEST_TOKEN = 512;

/** `pmill_<id>_<secret><checksum>`. 43 digits of base62 hold 256 bits. \w matches fastest. */
const NATIVE = /^pmill_\w{16}_\w{49}$/;
const QINGLONG = /^ql3c_([A-Za-z0-9][\w.:-]{0,63})_([\w-]{42}[AEIMQUYcgkosw048])$/;
const VISIBLE = /^[!-~]+$/;

// Scratch space, so that parsing allocates no buffers. Every use is synchronous.
const scratch = new Uint8Array(LONGEST_TOKEN);
const encoder = new TextEncoder();
const blankHash = sha256.create();
const hash = sha256.create();
const hashed = new Uint8Array(32);

/** Reads a token of any form. Undefined if it can be no credential's. */
export function parseToken(token: string): Claim | undefined {
  if (token.length < SHORTEST_TOKEN || token.length > LONGEST_TOKEN) return undefined;
  if (NATIVE.test(token)) {
    const message = withoutChecksum(token);
    if (!token.endsWith(checksum(message))) return undefined;
    return { scheme: "native", lookupId: token.slice(6, 22), message };
  }
  const [, id, secret] = QINGLONG.exec(token) ?? [];
  if (id) {
    const bytes = String.fromCharCode(...Uint8Array.fromBase64(secret, { alphabet: "base64url" }));
    const message = `qinglong-api-credential-v1\0${id}\0${bytes}`;
    return { scheme: "qinglong", lookupId: id, message };
  }
  if (!VISIBLE.test(token)) return undefined;
  const { written } = encoder.encodeInto(token, scratch);
  blankHash._cloneInto(hash).update(scratch.subarray(0, written)).digestInto(hashed);
  return claimOfHash(hashed.toHex());
}

/** The claim of an imported token, from its hex SHA-256. */
export function claimOfHash(sha256: string): Claim {
  const message = `peppermill.imported.v1\0${sha256}`;
  return { scheme: "imported", lookupId: `#${sha256.slice(0, 16)}`, message };
}

/** CRC-32 of all that comes before it, as six digits of base62. */
export function checksum(body: string): string {
  return base62(crc32.bstr(body) >>> 0, 6);
}

export function withoutChecksum(token: string): string {
  return token.slice(0, -6);
}
