/** A publisher's signing key. Its file is PKCS #8 in PEM, which OpenSSL reads too. @module */
import { dirname } from "node:path";
import { PeppermillError } from "../../../platform/errors.ts";
import { holdFolder, lookAt, syncAndTidy, writeIncoming } from "../../../platform/files.ts";
import { readHanded, required } from "../../../platform/input.ts";
import type { Signer } from "../publish.ts";
import { keyIdOf } from "../trust.ts";

/** Makes the signing key unless its file is there, and says whether it did. */
export async function makeSigner(path: string): Promise<boolean> {
  using _ = await holdFolder(dirname(path));
  if (lookAt(path)) return false;
  const pair = await crypto.subtle.generateKey("Ed25519", true, ["sign"]) as CryptoKeyPair;
  const der = new Uint8Array(await crypto.subtle.exportKey("pkcs8", pair.privateKey));
  const pem = `-----BEGIN PRIVATE KEY-----\n${der.toBase64()}\n-----END PRIVATE KEY-----\n`;
  Deno.linkSync(writeIncoming(dirname(path), [new TextEncoder().encode(pem)]), path);
  syncAndTidy(dirname(path));
  return true;
}

export async function readSigner(path: string): Promise<Signer & { publicKey: string }> {
  const pem = new TextDecoder().decode(required(path, (path) => readHanded(path, 4096)));
  const privateKey = await Promise.try(() => {
    const der = Uint8Array.fromBase64(pem.replace(/-----.*-----/g, ""));
    return crypto.subtle.importKey("pkcs8", der, "Ed25519", true, ["sign"]);
  }).catch(() => {
    throw new PeppermillError("invalid_input", `${path} is not an Ed25519 private key in PEM.`);
  });
  const publicKey = (await crypto.subtle.exportKey("jwk", privateKey)).x!;
  return { keyId: keyIdOf(publicKey), publicKey, privateKey };
}
