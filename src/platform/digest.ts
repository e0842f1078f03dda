import { sha256 } from "@noble/hashes/sha2.js";

const encoder = new TextEncoder();

/** Hex SHA-256 of `peppermill.<domain>.v1`, then of each part with a NUL before it. */
export function digest(domain: string, ...parts: string[]): string {
  return sha256(encoder.encode([`peppermill.${domain}.v1`, ...parts].join("\0"))).toHex();
}
