import type { DatabaseSync } from "node:sqlite";
import first from "./migrations/1.sql" with { type: "text" };
import second from "./migrations/2.sql" with { type: "text" };
import { APPLICATION_ID, formatOf } from "./open.ts";

/** In order. One that was released never changes. */
export const MIGRATIONS = [first, second];

/** Applies those that the database lacks. Call it inside a write transaction. */
export function migrate(db: DatabaseSync): void {
  const format = formatOf(db);
  if (format === 0) db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = 1`);
  for (const statements of MIGRATIONS.slice(format)) db.exec(statements);
}
