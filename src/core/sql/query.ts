/** SQL that SQLite and PostgreSQL both read, and the little that a driver must offer. @module */
import type { Clock } from "../ledger/clock.ts";
import type { HomeState } from "../ledger/home_state.ts";

/** A list stands for a parenthesized set of texts, as in `id IN ${ids}`. */
export type Value = string | number | null | readonly string[] | Uint8Array;

/** Text and values, kept apart until the driver binds them. */
export class Query {
  constructor(readonly texts: readonly string[], readonly parts: (Value | Query)[]) {}

  /** Appends the values to `values`, and returns the text with `placeholder` in the place of each. */
  render(values: Value[], placeholder: (value: Value, position: number) => string): string {
    return this.parts.reduce<string>((text, part, i) => {
      const piece = part instanceof Query
        ? part.render(values, placeholder)
        : placeholder(part, values.push(part));
      return text + piece + this.texts[i + 1];
    }, this.texts[0]);
  }
}

export function sql(texts: TemplateStringsArray, ...parts: (Value | Query)[]): Query {
  return new Query(texts, parts);
}

/** Text that becomes part of the statement. It must never come from outside unchecked. */
export function raw(text: string): Query {
  return new Query([text], []);
}

/** `AND <condition>`, or nothing if a value in the condition was not given. */
export function and(texts: TemplateStringsArray, ...parts: (Value | undefined)[]): Query {
  return parts.includes(undefined) ? sql`` : sql` AND ${new Query(texts, parts as Value[])}`;
}

/** One open transaction. Columns are snake_case in SQL and camelCase in rows. */
export interface Connection {
  readonly kind: "edge" | "cluster";
  /** Reads, and endings on a cluster, also run on the format before this release's. */
  readonly format: number;
  readonly state: HomeState;
  all<Row>(query: Query): Promise<Row[]>;
  insert<Row>(table: string, columns: readonly (keyof Row & string)[], rows: Row[]): Promise<void>;
  clock(): Promise<Clock>;
  /** Changes the state. The next audit event gets the number `nextEvent`, unless that was used. */
  setState(state: Exclude<HomeState, "copied">, nextEvent: number): Promise<void>;
}

export async function first<Row>(db: Connection, query: Query): Promise<Row | undefined> {
  return (await db.all<Row>(query))[0];
}

/** The first column of every row. */
export async function column<T = string>(db: Connection, query: Query): Promise<T[]> {
  return (await db.all<Record<string, T>>(query)).map((row) => Object.values(row)[0]);
}

export async function run(db: Connection, query: Query): Promise<void> {
  await db.all(query);
}

/** The columns whose stored names differ from the words that the code uses. */
const FIELDS = new Map([
  ["handover_id", "rolloverId"],
  ["courier", "destination"],
  ["mark", "lastEventAt"],
  ["locator", "lookupId"],
]);
const COLUMNS = new Map(FIELDS.entries().map(([column, field]) => [field, column]));

export function columnOf(field: string): string {
  return COLUMNS.get(field) ?? field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

export function fieldOf(column: string): string {
  return FIELDS.get(column) ?? column.replace(/_(\w)/g, (_, letter) => letter.toUpperCase());
}
