/**
 * One schema serves both stores. Facts are append-only; triggers keep the tables of current state
 * in step with them, and refuse whatever the rules would. Times are milliseconds since 1970.
 * @module
 */

/** The statements that SQLite and PostgreSQL write differently. */
export interface Dialect {
  /** The types are TEXT and INTEGER. A column `seq INTEGER PRIMARY KEY` numbers the rows. */
  table(name: string, columns: string): string;
  /** A trigger that fails the event, with its own name as the message. */
  refuse(name: string, event: string, when?: string): string;
  /** A trigger that runs `body` for each row. */
  after(name: string, event: string, body: string): string;
}

export function permanent({ refuse }: Dialect, table: string): string {
  return refuse(`${table}_cannot_be_deleted`, `DELETE ON ${table}`);
}

export function appendOnly(dialect: Dialect, table: string): string {
  return dialect.refuse(`${table}_cannot_be_changed`, `UPDATE ON ${table}`) +
    permanent(dialect, table);
}
