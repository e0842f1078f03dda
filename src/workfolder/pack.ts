/** A publisher's files: the folder that is packed, the bundle, and the signing key. @module */
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { dirname } from "node:path";
import { PeppermillError } from "../core/errors.ts";
import { parse } from "../core/fields.ts";
import { lookAt, readPieces, syncFolder, writeAll, writeIncoming } from "../core/files.ts";
import { readHanded, required } from "../core/input.ts";
import { bundleSize, type Entry, inspectBundle, writeBundle } from "../packages/bundle.ts";
import {
  bytesOf,
  EntryPath,
  LARGEST_ENTRY,
  LARGEST_MANIFEST,
  type Lock,
  Manifest,
  MOST_FILES,
  parsePart,
  refuse,
} from "../packages/formats.ts";
import type { Packed, Signer } from "../packages/publish.ts";
import { keyIdOf } from "../packages/trust.ts";

/** How every Ed25519 private key starts in PEM. */
const SIGNING_KEY = "MC4CAQAwBQYDK2VwBCIEI";

/** Only paths, contents and the owner's execute bit reach the bundle, so it is the same everywhere. */
export function pack(
  folder: string,
  release: Pick<Manifest, "name" | "version" | "publisher">,
  out: string,
): { manifest: Manifest; bundle: Lock["bundle"] } {
  const files = walk(folder, "").take(MOST_FILES + 1).toArray().sort((a, b) =>
    a.path < b.path ? -1 : 1
  );
  const manifest = parse(Manifest, { format: 1, ...release, files }, folder);
  const [size, hash] = [bundleSize(manifest), createHash("sha256")];
  const pieces = writeBundle(manifest, ({ path, size }) => {
    const content = Deno.readFileSync(`${folder}/${path}`);
    if (Buffer.from(content.buffer).includes(SIGNING_KEY)) {
      throw new PeppermillError(
        "invalid_input",
        `${folder}/${path} holds a private signing key, which would be published.`,
        "Pack a folder that has only the package's own files.",
      );
    }
    if (content.length === size) return content;
    throw new PeppermillError(
      "conflict",
      `${path} changed while it was being packed.`,
      "Run it again.",
    );
  });
  Deno.renameSync(
    writeIncoming(dirname(out), pieces.map((piece) => (hash.update(piece), piece))),
    out,
  );
  syncFolder(dirname(out));
  return { manifest, bundle: { digest: `sha256:${hash.digest("hex")}`, size } };
}

function* walk(root: string, below: string): Generator<Entry> {
  if (!lookAt(`${root}/${below}`)?.isDirectory) {
    throw new PeppermillError("invalid_input", `${root} is not a folder.`);
  }
  for (const { name } of Deno.readDirSync(`${root}/${below}`)) {
    const path = parse(EntryPath, below + name, `The path ${below}${name}`);
    const { isDirectory, isFile, size, mode } = Deno.lstatSync(`${root}/${path}`);
    if (isDirectory) yield* walk(root, `${path}/`);
    else if (isFile && size <= LARGEST_ENTRY) yield { path, size, executable: !!(mode! & 0o100) };
    else {
      const problem = `is not a regular file of up to ${LARGEST_ENTRY} bytes`;
      throw new PeppermillError("invalid_input", `${root}/${path} ${problem}.`);
    }
  }
}

/** Nothing is signed that the inspector would refuse. */
export async function readPacked(path: string): Promise<Packed> {
  using file = Deno.openSync(path);
  const start = new Uint8Array(512 + LARGEST_MANIFEST + 512);
  file.readSync(start);
  const size = parseInt(new TextDecoder().decode(start.subarray(124, 135)), 8);
  if (!(size <= LARGEST_MANIFEST)) refuse(`${path} is not a bundle.`);
  const manifest = parsePart(Manifest, start.subarray(512, 512 + size), `The manifest in ${path}`);
  if (bytesOf(manifest).length !== size) {
    refuse(`The manifest in ${path} is not in canonical form.`);
  }

  const hash = createHash("sha256");
  file.seekSync(0, Deno.SeekMode.Start);
  await inspectBundle(
    manifest,
    ReadableStream.from(readPieces(file).map((piece) => (hash.update(piece), piece.slice()))),
  );
  const bundle = { digest: `sha256:${hash.digest("hex")}`, size: bundleSize(manifest) };
  return { manifest, bundle, open: () => Deno.openSync(path).readable };
}

/** Makes the key unless its file is there. The file is PKCS #8 in PEM, which OpenSSL reads too. */
export async function makeSigner(path: string): Promise<boolean> {
  if (lookAt(path)) return false;
  const { privateKey } = await crypto.subtle.generateKey("Ed25519", true, [
    "sign",
  ]) as CryptoKeyPair;
  const der = new Uint8Array(await crypto.subtle.exportKey("pkcs8", privateKey));
  using file = Deno.openSync(path, { write: true, createNew: true, mode: 0o600 });
  writeAll(
    file,
    new TextEncoder().encode(
      `-----BEGIN PRIVATE KEY-----\n${der.toBase64()}\n-----END PRIVATE KEY-----\n`,
    ),
  );
  file.syncSync();
  syncFolder(dirname(path));
  return true;
}

export async function readSigner(path: string): Promise<Signer & { publicKey: string }> {
  const pem = new TextDecoder().decode(required(path, (path) => readHanded(path, 4096)));
  const privateKey = await Promise.try(() =>
    crypto.subtle.importKey(
      "pkcs8",
      Uint8Array.fromBase64(pem.replace(/-----.*-----/g, "")),
      "Ed25519",
      true,
      ["sign"],
    )
  ).catch(() =>
    Promise.reject(
      new PeppermillError("invalid_input", `${path} is not an Ed25519 private key in PEM.`),
    )
  );
  const publicKey = (await crypto.subtle.exportKey("jwk", privateKey)).x!;
  return { keyId: keyIdOf(publicKey), publicKey, privateKey };
}
