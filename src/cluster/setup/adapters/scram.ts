import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";

const ITERATIONS = 4096;

/** What PostgreSQL stores of an ASCII password: RFC 5802's keys, in the form of RFC 5803. */
export async function scramVerifier(password: string): Promise<string> {
  const bytes = (text: string) => new TextEncoder().encode(text);
  const salt = crypto.getRandomValues(new Uint8Array(16));
  const secret = await crypto.subtle.importKey("raw", bytes(password), "PBKDF2", false, [
    "deriveBits",
  ]);
  const derivation = { name: "PBKDF2", hash: "SHA-256", salt, iterations: ITERATIONS };
  const salted = new Uint8Array(await crypto.subtle.deriveBits(derivation, secret, 256));
  const stored = sha256(hmac(sha256, salted, bytes("Client Key")));
  const server = hmac(sha256, salted, bytes("Server Key"));
  return `SCRAM-SHA-256$${ITERATIONS}:${salt.toBase64()}$${stored.toBase64()}:${server.toBase64()}`;
}
