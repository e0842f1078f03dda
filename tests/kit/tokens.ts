// Tokens made with node:zlib and BigInt, independently of the code under test.
import { crc32 } from "node:zlib";

const DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

export function withChecksum(body) {
  const sum = BigInt(crc32(body));
  return body + [5n, 4n, 3n, 2n, 1n, 0n].map((place) => DIGITS[sum / 62n ** place % 62n]).join("");
}

/** A well-formed token for the same credential, with another secret. */
export const forged = (token) => withChecksum(token.slice(0, 23) + "x".repeat(43));

export const UNKNOWN = withChecksum(`pmill_${"0".repeat(16)}_${"x".repeat(43)}`);
