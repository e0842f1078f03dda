import type { EdgeSite } from "../core/site.ts";
import { LAST_USED, TRANSFER_HEADER, TRANSFERRED } from "../sql/transfer.ts";
import { explainSqlite, openDatabase, prepareArrays } from "./open.ts";
import { WRITE_TIMEOUT } from "./connection.ts";

type Used = { slot: number; createdAt: number };

/** The lines of one snapshot of the whole database, a hundred at a time. */
export function* exportDatabase(
  site: EdgeSite,
  lastUsed: (credentials: Used[]) => (number | null)[],
): Generator<string[]> {
  try {
    using db = openDatabase(site, { readOnly: false, timeout: WRITE_TIMEOUT });
    db.exec("BEGIN");
    let rows = 0;
    yield [TRANSFER_HEADER];
    for (const table of TRANSFERRED) {
      const columns = db.prepare(`SELECT * FROM ${table}`).columns().map(({ name }) => name);
      yield [JSON.stringify({ table, columns })];
      for (const page of pages(prepareArrays(db, `SELECT json_array(${columns}) FROM ${table}`))) {
        rows += page.length;
        yield page.map((row) => row[0] as string);
      }
    }
    yield [JSON.stringify(LAST_USED)];
    for (const page of pages(db.prepare("SELECT slot, created_at AS createdAt FROM credentials"))) {
      const used = lastUsed(page as Used[]).flatMap((at, i) => at ? `[${page[i].slot},${at}]` : []);
      rows += used.length;
      yield used;
    }
    yield [JSON.stringify({ rows })];
  } catch (error) {
    throw explainSqlite(error);
  }
}

function* pages<Row>(statement: { iterate(): Iterable<Row> }): Generator<Row[]> {
  const page: Row[] = [];
  for (const row of statement.iterate()) if (page.push(row) === 100) yield page.splice(0);
  yield page;
}
