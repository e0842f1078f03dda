/** Taking in an edge home's export, with all of its history: all or nothing. @module */
import { sha256 } from "@noble/hashes/sha2.js";
import * as v from "valibot";
import { PeppermillError } from "../core/errors.ts";
import { matching, oneOf, parse, record } from "../core/fields.ts";
import { type Lines, parseJsonLine } from "../core/lines.ts";
import { applyAll, bestTime, type Caller, type Done, isReplay } from "../core/mutation.ts";
import { journal } from "../sql/journal.ts";
import { type Connection, first, raw, run, sql } from "../sql/query.ts";
import { LAST_USED, TRANSFER_HEADER, TRANSFERRED } from "../sql/transfer.ts";
import type { Database } from "./database.ts";
import { postgresStore } from "./store.ts";

const Section = record({
  table: oneOf([...TRANSFERRED, LAST_USED.table]),
  columns: v.array(matching(/^[a-z_]+$/, "must be a column")),
});

export function adoptExport(
  database: Database,
  caller: Caller,
  input: Iterable<Lines>,
): Promise<Done<{ rows: number }>> {
  const action = "edge.import";
  return postgresStore(database, (db) => db).write(async (db) => {
    const tx = journal(db);
    const replayed = await isReplay(tx, caller);
    if (!replayed) await requireEmpty(db);
    // The triggers would judge each old fact by today's state, and derive what is copied anyway.
    await setTriggers(db, "DISABLE");
    const { rows, content } = await copy(replayed ? undefined : db, input);
    await setTriggers(db, "ENABLE");
    for (const table of replayed ? [] : ["identity_changes", "credential_versions"]) {
      const sequence = sql`pg_get_serial_sequence(${table}, 'seq')`;
      await run(db, sql`SELECT setval(${sequence}, max(seq)) FROM ${raw(table)}`);
    }
    await run(db, sql`UPDATE clock SET mark = (SELECT at FROM audit ORDER BY seq DESC LIMIT 1)`);
    const outcome = { result: { rows }, events: [{ action, detail: { rows } }] };
    const mutation = { caller, operation: action, request: { content } };
    return (await applyAll(tx, [mutation], () => Promise.resolve([outcome]), bestTime))[0];
  });
}

async function requireEmpty(db: Connection): Promise<void> {
  const used = sql`SELECT key_id FROM key_reservations UNION ALL SELECT key_id FROM keys
    UNION ALL SELECT subject FROM identities LIMIT 1`;
  if (!await first(db, used)) return;
  throw new PeppermillError(
    "conflict",
    "This cluster already has keys or identities, and two homes cannot be merged.",
    "Use a new database, and import before `peppermill-admin init`.",
  );
}

async function setTriggers(db: Connection, verb: string): Promise<void> {
  await run(
    db,
    raw(TRANSFERRED.map((name) => `ALTER TABLE ${name} ${verb} TRIGGER USER`).join(";")),
  );
}

/** Without `db` it only reads. */
async function copy(
  db: Connection | undefined,
  input: Iterable<Lines>,
): Promise<{ rows: number; content: string }> {
  const content = sha256.create();
  let section: v.InferOutput<typeof Section> | undefined;
  let [rows, ended] = [0, false];
  const page: unknown[] = [];
  const flush = () => page.length > 0 && db && insert(db, section!, page.splice(0));
  for (const { first, lines } of input) {
    for (const [i, text] of lines.entries()) {
      if (first + i === 1 ? text !== TRANSFER_HEADER : ended) throw notAnExport();
      if (first + i === 1) continue;
      const value = parseJsonLine(text, first + i);
      if (Array.isArray(value) && section) {
        if (db) page.push(value);
        rows++;
        continue;
      }
      await flush();
      ended = text === JSON.stringify({ rows });
      if (!ended) section = parse(Section, value, `Line ${first + i}`);
    }
    await flush();
    content.update(new TextEncoder().encode(`${lines.join("\n")}\n`));
  }
  if (!ended) throw notAnExport();
  return { rows, content: content.digest().toHex() };
}

function insert(
  db: Connection,
  { table, columns }: v.InferOutput<typeof Section>,
  rows: unknown[],
) {
  const records = (rows as unknown[][]).map((row) =>
    Object.fromEntries(columns.map((name, i) => [name, row[i]]))
  );
  // The log may already hold events of projects, so the new ones get new numbers.
  const names = raw(columns.filter((name) => table !== "audit" || name !== "seq").join());
  return run(
    db,
    sql`INSERT INTO ${raw(table)} (${names}) OVERRIDING SYSTEM VALUE
      SELECT ${names} FROM json_populate_recordset(NULL::${raw(table)}, ${
      JSON.stringify(records)
    })`,
  );
}

function notAnExport(): PeppermillError {
  return new PeppermillError(
    "invalid_input",
    "Standard input is not the whole output of an edge home's `export`, of this release.",
    "Nothing was imported.",
  );
}
