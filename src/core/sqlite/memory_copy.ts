/** Reading a database on a disk that has no room for SQLite's `-shm` file. @module */
import { DatabaseSync } from "node:sqlite";
import { lookAt } from "../../platform/files.ts";
import { isLogEmpty } from "./log_files.ts";

const LARGEST = 256 << 20;

/** From SQLite's file format: these two bytes of the header are 1 where there is no log. */
const VERSIONS_AT = 18;

/**
 * The database as it is now, in memory. Undefined if it is too large, or if its file alone is not
 * the whole of it. The copy holds until the file's time changes, as that does with every change.
 */
export function copyIntoMemory(path: string): DatabaseSync | undefined {
  const before = lookAt(path);
  if (!before || before.size > LARGEST || !isLogEmpty(path)) return undefined;
  const bytes = Deno.readFileSync(path).fill(1, VERSIONS_AT, VERSIONS_AT + 2);
  if (!isLogEmpty(path) || lookAt(path)?.mtime?.getTime() !== before.mtime?.getTime()) return;
  // Deno's types lack the call.
  const db = new DatabaseSync(":memory:") as DatabaseSync & {
    deserialize(bytes: Uint8Array): void;
  };
  db.deserialize(bytes);
  return db;
}
