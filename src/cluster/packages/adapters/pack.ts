/** From a folder to a bundle's file, and reading that back. @module */
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { dirname } from "node:path";
import { PeppermillError } from "../../../platform/errors.ts";
import { parse } from "../../../platform/fields.ts";
import {
  holdFolder,
  lookAt,
  readPieces,
  syncFolder,
  writeIncoming,
} from "../../../platform/files.ts";
import { bundleSize, type Entry, inspectBundle, writeBundle } from "../bundle.ts";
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
} from "../formats.ts";
import type { Packed } from "../publish.ts";

/** How every Ed25519 private key starts in PEM. */
const SIGNING_KEY = "MC4CAQAwBQYDK2VwBCIEI";

/** Only paths, contents and the owner's execute bit reach the bundle, so it is the same everywhere. */
export async function pack(
  folder: string,
  release: Pick<Manifest, "name" | "version" | "publisher">,
  out: string,
): Promise<{ manifest: Manifest; bundle: Lock["bundle"] }> {
  const files = walk(folder, "").take(MOST_FILES + 1).toArray();
  files.sort((a, b) => a.path < b.path ? -1 : 1);
  const manifest = parse(Manifest, { format: 1, ...release, files }, folder);
  const size = bundleSize(manifest);
  const hash = createHash("sha256");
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
  using _ = await holdFolder(dirname(out));
  const hashed = pieces.map((piece) => (hash.update(piece), piece));
  Deno.renameSync(writeIncoming(dirname(out), hashed), out);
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
  // The manifest is the first entry, and bytes 124 to 134 of its header are its size in octal.
  const size = parseInt(new TextDecoder().decode(start.subarray(124, 135)), 8);
  if (!(size <= LARGEST_MANIFEST)) refuse(`${path} is not a bundle.`);
  const manifest = parsePart(Manifest, start.subarray(512, 512 + size), `The manifest in ${path}`);
  if (bytesOf(manifest).length !== size) {
    refuse(`The manifest in ${path} is not in canonical form.`);
  }

  const hash = createHash("sha256");
  file.seekSync(0, Deno.SeekMode.Start);
  const hashed = readPieces(file).map((piece) => (hash.update(piece), piece.slice()));
  await inspectBundle(manifest, ReadableStream.from(hashed));
  const bundle = { digest: `sha256:${hash.digest("hex")}`, size: bundleSize(manifest) };
  return { manifest, bundle, open: () => Deno.openSync(path).readable };
}
