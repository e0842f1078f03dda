/** Taking in an edge home's export, with all of its history: all or nothing. @module */
import * as v from "valibot";
import { clockOf } from "../../../core/ledger/clock.ts";
import { refuseNewer } from "../../../core/ledger/format.ts";
import {
  applyAll,
  bestTime,
  type Caller,
  type Done,
  isReplay,
} from "../../../core/ledger/mutation.ts";
import { INCONSISTENT } from "../../../core/sql/consistency.ts";
import { exportHeader, type ExportTrailer } from "../../../core/sql/export_format.ts";
import { ledger } from "../../../core/sql/ledger.ts";
import { column, type Connection, first, raw, run, sql } from "../../../core/sql/query.ts";
import { LAST_USED, TRANSFERRED } from "../../../core/sql/transfer.ts";
import { saveWitness, unpackWitness } from "../../../core/sql/witness.ts";
import { PeppermillError } from "../../../platform/errors.ts";
import { Digest, matching, oneOf, parse, record } from "../../../platform/fields.ts";
import { type Lines, parseJsonLine } from "../../../platform/lines.ts";
import { streamHash } from "../../../platform/stream_hash.ts";
import type { Database } from "../../postgres/database.ts";
import { postgresStore } from "../../postgres/store.ts";

const Section = record({
  table: oneOf([...TRANSFERRED, LAST_USED.table]),
  columns: v.array(matching(/^[a-z_]+$/, "must be a column")),
});
type Section = v.InferOutput<typeof Section>;

/** `checkMove` throws if the edge home is known to have been taken back since the export. */
export function adoptExport(
  database: Database,
  caller: Caller,
  input: Iterable<Lines>,
  checkMove: (move: string) => void,
): Promise<Done<{ rows: number; move?: string }>> {
  const action = "edge.import";
  return postgresStore(database, (db) => db).write(async (db) => {
    const tx = ledger(db);
    // A replay only reads the export, to see that it is the same one.
    const replayed = await isReplay(tx, caller);
    if (!replayed) await requireEmpty(db);
    // The triggers would judge each old fact by today's state, and derive what is copied anyway.
    await setTriggers(db, "DISABLE");
    const { rows, move, witness, sha256 } = await copy(replayed ? undefined : db, input);
    // An export of format 1 has no move and no checksum, so its rows are checked against each other.
    if (move) checkMove(move);
    else if (await first(db, raw(INCONSISTENT))) throw notAnExport("it was altered");
    await setTriggers(db, "ENABLE");
    if (!replayed) {
      await continueSequences(db);
      await takeOverTime(db, witness);
    }
    const outcome = { result: { rows, move }, events: [{ action, detail: { rows, move } }] };
    // A home that is shut gives the same move each time, though not the same bytes.
    const mutation = { caller, operation: action, request: { content: move ?? sha256 } };
    return (await applyAll(tx, [mutation], () => Promise.resolve([outcome]), bestTime))[0];
  });
}

async function continueSequences(db: Connection): Promise<void> {
  for (const table of ["identity_changes", "credential_versions"]) {
    const sequence = sql`pg_get_serial_sequence(${table}, 'seq')`;
    await run(db, sql`SELECT setval(${sequence}, max(seq)) FROM ${raw(table)}`);
  }
}

/** The home's record of time replaces the cluster's, which has seen none of its history. */
async function takeOverTime(db: Connection, packed: string | undefined): Promise<void> {
  const [lastEventAt] = await column<number | null>(
    db,
    sql`UPDATE clock SET mark = (SELECT at FROM audit ORDER BY seq DESC LIMIT 1) RETURNING mark`,
  );
  const own = await db.clock();
  const { witness } = clockOf(own.now, lastEventAt, unpackWitness(packed));
  await run(db, saveWitness({ ...witness, confirmations: own.witness.confirmations + 1 }));
}

async function requireEmpty(db: Connection): Promise<void> {
  const used = sql`SELECT key_id FROM key_reservations UNION ALL SELECT key_id FROM keys
    UNION ALL SELECT subject FROM identities LIMIT 1`;
  if (!await first(db, used)) return;
  throw new PeppermillError(
    "conflict",
    "This cluster already has peppers or identities, and two homes cannot be merged.",
    "Use a new database, and import before `peppermill-admin init`.",
  );
}

function setTriggers(db: Connection, verb: "ENABLE" | "DISABLE"): Promise<void> {
  const statements = TRANSFERRED.map((name) => `ALTER TABLE ${name} ${verb} TRIGGER USER`);
  return run(db, raw(statements.join(";")));
}

const Trailer = record({
  rows: v.number(),
  move: matching(/^edge-\w+\/\w+$/, "must name a move"),
  witness: matching(/^(\d+ ){4}\d+$/, "must be a time"),
  sha256: Digest,
});

type Copied = Pick<ExportTrailer, "rows" | "sha256"> & Partial<ExportTrailer>;

/** Reads a header, sections of rows, and a trailer. It inserts the rows only if it is given `db`. */
async function copy(db: Connection | undefined, input: Iterable<Lines>): Promise<Copied> {
  const hash = await streamHash();
  let section: Section | undefined;
  let [format, rows] = [0, 0];
  let last: string | undefined;
  const page: unknown[] = [];
  const flush = () => page.length > 0 && db && insert(db, section!, page.splice(0));
  for (const { first, lines } of input) {
    for (const [i, text] of lines.entries()) {
      if (last) throw notAnExport("more follows its end");
      if (first + i === 1) format = formatOf(text);
      else if (text.startsWith('{"rows":')) last = text;
      else if (section && text.startsWith("[")) {
        if (db) page.push(parseJsonLine(text, first + i));
        rows++;
      } else {
        await flush();
        section = parse(Section, parseJsonLine(text, first + i), `Line ${first + i}`);
      }
    }
    await flush();
    hash.update((last ? lines.slice(0, -1) : lines).map((line) => `${line}\n`).join(""));
  }
  if (!last) throw notAnExport("it is empty or cut short");
  if (format === 1) {
    if (last !== JSON.stringify({ rows })) throw notAnExport("it lacks rows");
    hash.update(`${last}\n`);
    return { rows, sha256: hash.digest("hex") };
  }
  const trailer = parse(Trailer, parseJsonLine(last, rows), "The last line");
  hash.update(`${trailer.move} ${trailer.witness}`);
  if (trailer.rows === rows && trailer.sha256 === hash.digest("hex")) return trailer;
  throw notAnExport("it does not match its checksum, so it was altered");
}

function formatOf(header: string): number {
  const format = Number(/\d+/.exec(header)?.[0]);
  if (!(format > 0) || header !== exportHeader(format)) throw notAnExport("it has no such header");
  refuseNewer(format);
  return format;
}

function insert(db: Connection, { table, columns }: Section, rows: unknown[]): Promise<void> {
  const records = JSON.stringify(
    (rows as unknown[][]).map((row) =>
      Object.fromEntries(columns.map((name, i) => [name, row[i]]))
    ),
  );
  // The log may already hold events of projects, so the new ones get new numbers.
  const names = raw(columns.filter((name) => table !== "audit" || name !== "seq").join());
  return run(
    db,
    sql`INSERT INTO ${raw(table)} (${names}) OVERRIDING SYSTEM VALUE
      SELECT ${names} FROM json_populate_recordset(NULL::${raw(table)}, ${records})`,
  );
}

function notAnExport(reason: string): PeppermillError {
  return new PeppermillError(
    "invalid_input",
    `Standard input is not the whole output of an edge home's \`export\`: ${reason}.`,
    "Nothing was imported.",
  );
}
