/** Leaving out the credentials of imports that have not committed. Format 1 has none. @module */
import { endOf, PREFIX_LENGTH } from "../import/ids.ts";
import { column, type Connection, type Query, raw, sql } from "./query.ts";

/** The prefix of the import that hides the credential `c`, or NULL. */
export function hiddenBy(db: Connection): Query {
  return db.format < 2 ? sql`NULL` : sql`(SELECT prefix FROM imports WHERE state <> 'committed'
    AND prefix = substr(c.credential_id, 1, ${raw(`${PREFIX_LENGTH}`)}))`;
}

/** The condition that the credential `c` is not hidden. */
export function visible(db: Connection): Query {
  return sql`${hiddenBy(db)} IS NULL`;
}

/** The ranges of IDs between the hidden ones, in order. A scan of these passes over no hidden row. */
export async function visibleRanges(
  db: Connection,
  after = "",
): Promise<{ above: string; below?: string }[]> {
  const hidden = db.format < 2
    ? []
    : await column(db, sql`SELECT prefix FROM imports WHERE state <> 'committed' ORDER BY prefix`);
  const ahead = hidden.filter((prefix) => endOf(prefix) > after);
  return [after, ...ahead.map(endOf)].map((above, i) => ({ above, below: ahead.at(i) }));
}
