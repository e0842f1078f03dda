/**
 * A backup is a SQLite database, and then one more page: a line with the database's SHA-256, filled
 * up with spaces. SQLite reads no further than its header says, so its tools can open a backup.
 * @module
 */
import { PeppermillError } from "../../platform/errors.ts";
import { streamHash } from "../../platform/stream_hash.ts";

const MAGIC = "SQLite format 3\0";
const HEADER = 100;

const trailerOf = (digest: string, size: number) =>
  `\npeppermill backup sha256 ${digest}\n`.padEnd(size);

/** From SQLite's header: the page size at 16, where 1 means 65536, and the page count at 28. */
function sizesOf(header: Uint8Array): { page: number; database: number } {
  const view = new DataView(header.buffer, header.byteOffset);
  const page = view.getUint16(16) === 1 ? 65536 : view.getUint16(16);
  return { page, database: page * view.getUint32(28) };
}

export async function writeBackup(
  database: Iterable<Uint8Array>,
  write: (piece: Uint8Array) => void,
): Promise<void> {
  const hash = await streamHash();
  let page: number | undefined;
  for (const piece of database) {
    page ??= sizesOf(piece).page;
    hash.update(piece);
    write(piece);
  }
  write(new TextEncoder().encode(trailerOf(hash.digest("hex"), page!)));
}

export interface BackupReader {
  /** The database's bytes. It throws at the end unless they are exactly one unaltered backup. */
  pieces: Iterable<Uint8Array>;
  /** Known once the pieces have been read. A backup from format 1 has no checksum. */
  found: { digest: string; hasChecksum: boolean };
}

export async function readBackup(input: Iterable<Uint8Array>): Promise<BackupReader> {
  const hash = await streamHash();
  const found = { digest: "", hasChecksum: false };

  function* pieces(): Generator<Uint8Array> {
    const header = new Uint8Array(HEADER);
    let sizes = { page: 0, database: Infinity };
    let size = 0;
    let trailer = "";
    for (const piece of input) {
      if (size < HEADER) {
        header.set(piece.subarray(0, HEADER - size), size);
        const start = header.subarray(0, Math.min(size + piece.length, MAGIC.length));
        if (!MAGIC.startsWith(String.fromCharCode(...start))) throw notABackup("it is no database");
        if (size + piece.length >= HEADER) sizes = sizesOf(header);
      }
      const ofDatabase = piece.subarray(0, Math.max(sizes.database - size, 0));
      hash.update(ofDatabase);
      yield ofDatabase;
      size += piece.length;
      if (size > sizes.database + sizes.page) {
        throw notABackup("more follows its end, as when `>>` has put two backups in one file");
      }
      trailer += new TextDecoder().decode(piece.subarray(ofDatabase.length));
    }
    if (size < sizes.database) throw notABackup("it is empty or cut short");
    Object.assign(found, { digest: hash.digest("hex"), hasChecksum: size > sizes.database });
    if (found.hasChecksum && trailer !== trailerOf(found.digest, sizes.page)) {
      throw notABackup("it does not match its checksum, so it was altered or cut short");
    }
  }
  return { pieces: pieces(), found };
}

export function notABackup(reason: string): PeppermillError {
  return new PeppermillError(
    "invalid_input",
    `Standard input is not a whole Peppermill backup: ${reason}.`,
    "Give it the output of one `peppermill backup`, uncompressed.",
  );
}
