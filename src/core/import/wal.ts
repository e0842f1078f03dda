/** A SQLite database in WAL mode reads without complaint when its latest changes are missing. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { lookAt } from "../../platform/files.ts";
import { requireFile } from "./files.ts";

/** From SQLite's file format. The last bit of a log's magic number gives its byte order. */
const [READ_VERSION_AT, WAL_MODE] = [19, 2];
const [LOG_MAGIC, PAGE_SIZE_AT, LOG_HEADER, FRAME_HEADER] = [0x377f0682, 8, 32, 24];

/**
 * Refuses a database in WAL mode unless a log with changes lies beside it. An empty log proves
 * nothing, because merely opening the database makes one.
 */
export function requireLog(folder: string, database: string): void {
  if (headerOf(database).getUint8(READ_VERSION_AT) !== WAL_MODE) return;
  const fault = faultOf(folder, `${database}-wal`);
  if (!fault) return;
  throw new PeppermillError(
    "invalid_input",
    `${database} is in WAL mode, and its -wal file is ${fault}. The latest revocations may be in ` +
      "that file alone.",
    "Copy the database again together with its -wal file. If QingLong had shut down and left " +
      "none, add `--closed-cleanly`.",
  );
}

function faultOf(folder: string, log: string): string | undefined {
  if (!lookAt(log)) return "missing";
  const { size } = requireFile(folder, log);
  if (size <= LOG_HEADER) return "empty";
  const header = headerOf(log);
  if ((header.getUint32(0) & ~1) !== LOG_MAGIC) return "not a write-ahead log";
  if ((size - LOG_HEADER) % (FRAME_HEADER + header.getUint32(PAGE_SIZE_AT))) return "cut off";
}

function headerOf(path: string): DataView {
  using file = Deno.openSync(path);
  const bytes = new Uint8Array(LOG_HEADER);
  file.readSync(bytes);
  return new DataView(bytes.buffer);
}
