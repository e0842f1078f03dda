import { sha256 } from "@noble/hashes/sha2.js";

const encoder = new TextEncoder();

/** Hex SHA-256 of `peppermill.<domain>.v1`, then of each part with a NUL before it. */
export function digest(domain: string, ...parts: string[]): string {
  return sha256(encoder.encode([`peppermill.${domain}.v1`, ...parts].join("\0"))).toHex();
}

/** Compares two digests in a time that does not depend on where they differ. */
export function sameDigest(a: string, b: string): boolean {
  let difference = a.length ^ b.length;
  for (let i = 0; i < a.length; i++) difference |= a.charCodeAt(i) ^ b.charCodeAt(i);
  return difference === 0;
}
