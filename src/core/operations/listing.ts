/** Operations that list. Their result is one page with a cursor, and they can also give every row. @module */
import type { Field } from "../../platform/fields.ts";
import type { Operation } from "./operation.ts";
import {
  optional,
  pageLimit,
  type Parameter,
  type ParameterSet,
  type Values,
} from "./parameter.ts";

/** Rows at a time. Many more would outlive V8's young generation, and pile up as garbage. */
const BATCH = 200;

/** The rows that match one request, in a fixed order. */
export interface Rows<Row, Cursor> {
  fetch(after: Cursor | undefined, limit: number): Promise<Row[]>;
  cursor(row: Row): Cursor;
  /** A filter that the store cannot apply. */
  keep?(row: Row): boolean;
}

export interface RowPage<Row, Cursor> {
  rows: Row[];
  /** The `after` of the next page, or null if this is the last. */
  next: Cursor | null;
}

type Paging<Cursor> = { limit: Parameter<number>; after: Parameter<Cursor | undefined> };

export interface Listing<Home, Filter extends ParameterSet, Row, Cursor>
  extends Operation<Home, Filter & Paging<Cursor>, RowPage<Row, Cursor>> {
  /** What its rows are called in JSON. */
  name: string;
  /** Every row from the cursor on, in batches that are never empty. */
  all(home: Home, input: Values<Filter & Paging<Cursor>>): AsyncGenerator<Row[]>;
}

export function listing<Home, Filter extends ParameterSet, Row, Cursor>(
  { brief, name, filter, cursor, select }: {
    brief: string;
    name: string;
    filter: Filter;
    cursor: Field<Cursor>;
    select(home: Home, filter: Values<Filter>): Rows<Row, Cursor> | Promise<Rows<Row, Cursor>>;
  },
): Listing<Home, Filter, Row, Cursor> {
  type Input = Values<Filter> & Values<Paging<Cursor>>;
  const after = optional(cursor, "CURSOR", "Go on after this one: the `next` of the page before");
  return {
    brief,
    name,
    input: { ...filter, limit: pageLimit(100), after },
    async run(home, input) {
      const { after, limit } = input as Input;
      return pageOf(await select(home, input as Input), after, limit);
    },
    async *all(home, input) {
      yield* batchesOf(await select(home, input as Input), (input as Input).after, BATCH);
    },
  };
}

async function pageOf<Row, Cursor>(
  source: Rows<Row, Cursor>,
  after: Cursor | undefined,
  limit: number,
): Promise<RowPage<Row, Cursor>> {
  const rows: Row[] = [];
  // One row more than the page holds shows that there is a next page.
  for await (const batch of batchesOf(source, after, limit + 1)) {
    if (rows.push(...batch) <= limit) continue;
    return { rows: rows.slice(0, limit), next: source.cursor(rows[limit - 1]) };
  }
  return { rows, next: null };
}

async function* batchesOf<Row, Cursor>(
  { fetch, cursor, keep = () => true }: Rows<Row, Cursor>,
  after: Cursor | undefined,
  firstSize: number,
): AsyncGenerator<Row[]> {
  for (let size = firstSize;; size = BATCH) {
    const fetched = await fetch(after, size);
    const kept = fetched.filter(keep);
    if (kept.length > 0) yield kept;
    if (fetched.length < size) return;
    after = cursor(fetched.at(-1)!);
  }
}
