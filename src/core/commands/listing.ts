/** Paged lists: one page with a cursor, or with `--all` a stream of every row. @module */
import type { Field } from "../../platform/fields.ts";
import { quote } from "../../platform/shell.ts";
import { limitOption, type Option, optional, toggle } from "./command.ts";
import type { Output } from "./terminal.ts";

/** Rows at a time. Many more would outlive the young generation, and pile up as garbage. */
const STREAMED = 200;

export function pageOptions<Cursor>(cursor: Field<Cursor>): {
  limit: Option<number>;
  after: Option<Cursor | undefined>;
  all: Option<boolean>;
} {
  return {
    limit: limitOption(100),
    after: optional(cursor, "CURSOR", "Go on after this one: the `next` of the page before"),
    all: toggle("Every page; with --json, as JSON Lines"),
  };
}

export interface Listing<Row, Cursor> {
  name: string;
  columns: (keyof Row & string)[];
  fetch(after: Cursor | undefined, limit: number): Promise<Row[]>;
  cursor(row: Row): Cursor;
  /** A filter that the store cannot apply. */
  keep?(row: Row): boolean;
}

export async function printList<Row extends object, Cursor>(
  out: Output,
  { limit, after, all }: { limit: number; after?: Cursor; all: boolean },
  listing: Listing<Row, Cursor>,
): Promise<void> {
  let rows: Row[] = [];
  let printed = false;
  for (let size = all ? STREAMED : limit + 1;; size = STREAMED) {
    const fetched = await listing.fetch(after, size);
    rows.push(...fetched.filter(listing.keep ?? (() => true)));
    const last = fetched.length < size;
    if (all && (rows.length > 0 || (last && !printed))) {
      if (out.json) out.lines(rows);
      else out.table({}, rows, listing.columns);
      [rows, printed] = [[], true];
    }
    if (last || rows.length > limit) break;
    after = listing.cursor(fetched.at(-1)!);
  }
  if (all) return;
  const next = rows.length > limit ? listing.cursor(rows[limit - 1]) : null;
  rows = rows.slice(0, limit);
  out.table({ [listing.name]: rows, next }, rows, listing.columns);
  if (next !== null) out.note(`\nFor more, add \`--after ${quote(`${next}`)}\`, or \`--all\`.`);
}
