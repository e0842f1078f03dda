/**
 * A bundle is a USTAR archive: the manifest, then exactly the files that it declares. The manifest
 * fixes every byte but the files' contents, so the inspector parses no header: it compares.
 * @module
 */
import { bytesOf, LARGEST_BUNDLE, type Manifest, MANIFEST_NAME, refuse } from "./formats.ts";

const BLOCK = 512;

export type Entry = Manifest["files"][number];

/** Receives one file's content in order. Disposing of it means that the file has ended. */
export type Sink = (entry: Entry) => { write(piece: Uint8Array): void } & Disposable;

type Part = { entry: Entry } | { bytes: Uint8Array; name: string };

function header({ path, size, executable }: Entry): Uint8Array {
  const block = new Uint8Array(BLOCK);
  const put = (at: number, text: string) => block.set(new TextEncoder().encode(text), at);
  const octal = (value: number, digits: number) => value.toString(8).padStart(digits, "0");
  put(0, path);
  put(100, executable ? "0000755" : "0000644");
  put(108, "0000000"); // user
  put(116, "0000000"); // group
  put(124, octal(size, 11));
  put(136, octal(0, 11)); // time
  put(148, "        "); // The checksum counts its own field as spaces.
  put(156, "0"); // a regular file
  put(257, "ustar\u000000");
  put(148, `${octal(block.reduce((sum, byte) => sum + byte), 6)}\0`);
  return block;
}

function* partsOf(manifest: Manifest): Generator<Part> {
  const text = bytesOf(manifest);
  const padding = (size: number) => new Uint8Array(-size & BLOCK - 1);
  const own = { path: MANIFEST_NAME, size: text.length, executable: false };
  yield { bytes: header(own), name: "the manifest's header" };
  yield { bytes: text, name: "the manifest" };
  yield { bytes: padding(text.length), name: "the manifest's padding" };
  for (const entry of manifest.files) {
    yield { bytes: header(entry), name: `the header of ${entry.path}` };
    yield { entry };
    yield { bytes: padding(entry.size), name: `the padding of ${entry.path}` };
  }
  yield { bytes: new Uint8Array(2 * BLOCK), name: "its end" };
}

/** Refuses a manifest whose bundle would be past the limit. */
export function bundleSize(manifest: Manifest): number {
  let size = 0;
  for (const part of partsOf(manifest)) {
    size += "entry" in part ? part.entry.size : part.bytes.length;
  }
  if (size <= LARGEST_BUNDLE) return size;
  refuse(`The bundle would have ${size} bytes, and may have ${LARGEST_BUNDLE}.`);
}

export function* writeBundle(
  manifest: Manifest,
  read: (entry: Entry) => Uint8Array,
): Generator<Uint8Array> {
  for (const part of partsOf(manifest)) yield "entry" in part ? read(part.entry) : part.bytes;
}

/** Stops at the first byte that is not as declared, and holds only one piece at a time in memory. */
export async function inspectBundle(
  manifest: Manifest,
  stream: AsyncIterable<Uint8Array>,
  sink?: Sink,
): Promise<void> {
  const source = stream[Symbol.asyncIterator]();
  let rest: Uint8Array = new Uint8Array();

  async function take(size: number, use: (piece: Uint8Array, at: number) => void): Promise<void> {
    for (let at = 0; at < size;) {
      if (rest.length === 0) {
        rest = (await source.next()).value ?? refuse("The bundle is cut short.");
      }
      const piece = rest.subarray(0, size - at);
      use(piece, at);
      [rest, at] = [rest.subarray(piece.length), at + piece.length];
    }
  }

  try {
    for (const part of partsOf(manifest)) {
      if ("entry" in part) {
        using file = sink?.(part.entry);
        await take(part.entry.size, (piece) => file?.write(piece));
        continue;
      }
      await take(part.bytes.length, (piece, at) => {
        if (piece.every((byte, i) => byte === part.bytes[at + i])) return;
        refuse(
          `The bundle is not as its manifest declares, at ${part.name}. It may hold only those regular files, in order.`,
        );
      });
    }
    while (rest?.length === 0) rest = (await source.next()).value;
    if (rest) refuse("The bundle has bytes after its end.");
  } finally {
    await source.return?.();
  }
}
