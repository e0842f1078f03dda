import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";
import { SECOND } from "../../platform/time.ts";
import type { Reading } from "../credentials/resident_clock.ts";
import { type Clock, clockOf, type Witness } from "../ledger/clock.ts";
import { FORMAT, refuseNewer } from "../ledger/format.ts";
import type { HomeState } from "../ledger/home_state.ts";
import { columnOf, type Connection, fieldOf, type Query, type Value } from "../sql/query.ts";
import { PACKED_WITNESS, saveWitness, unpackWitness } from "../sql/witness.ts";
import { whenFree } from "./busy.ts";
import { closeOrphans, emptyLog, isLogEmpty, tryEmptyLog } from "./log_files.ts";
import { migrate } from "./migrations.ts";
import { formatOf, prepareArrays } from "./open.ts";

/** How long a command waits for another process's write. */
export const WRITE_TIMEOUT = 30 * SECOND;

const LAST_EVENT_AT = "SELECT at FROM audit ORDER BY seq DESC LIMIT 1";

export class SqliteConnection implements Connection {
  readonly kind = "edge";
  format = 0;
  state: HomeState = "serving";
  readonly #db: DatabaseSync;
  readonly #path: string;
  readonly #heartbeat: () => Witness | undefined;
  readonly #statements = new Map<string, { statement: StatementSync; names: string[] }>();
  #reading!: Reading;
  #clock?: Clock;
  #nextEvent?: number;

  /** `db` has no busy time-out: every wait for a lock happens here, with the event loop running. */
  constructor(db: DatabaseSync, path: string, heartbeat: () => Witness | undefined) {
    this.#db = db;
    this.#path = path;
    this.#heartbeat = heartbeat;
  }

  get isOpen(): boolean {
    return this.#db.isOpen;
  }

  /** Here and in `write`, the wait for a lock counts from `since`. */
  async read<T>(work: () => Promise<T>, since: number): Promise<T> {
    this.#run("BEGIN");
    try {
      await this.#whenFree(() => this.#readHome(), since);
      return await work();
    } finally {
      this.#rollBack();
    }
  }

  /** The first write migrates the database. A write that is refused still records witnessed time. */
  async write<T>(work: () => Promise<T>, since: number): Promise<T> {
    if (this.format < FORMAT) await this.#migrate(since);
    await this.#whenFree(() => this.#run("BEGIN IMMEDIATE"), since);
    try {
      this.#readHome();
      const { witness, outdated } = await this.clock();
      if (outdated) this.#run("SAVEPOINT change");
      const outcome = work();
      // A refusal undoes only the change, and is thrown once the witnessed time has been committed.
      await outcome.catch((error) => {
        if (!outdated || !this.#db.isTransaction) throw error;
        this.#run("ROLLBACK TO change");
      });
      if (outdated && this.#prepare(LAST_EVENT_AT).statement.get()) {
        await this.all(saveWitness(witness));
      }
      await this.#commit();
      return await outcome;
    } finally {
      this.#rollBack();
    }
  }

  all<Row>(query: Query): Promise<Row[]> {
    const values: Value[] = [];
    // A list is bound as one JSON text, so that its length does not change the statement.
    const placeholder = (v: Value) => Array.isArray(v) ? "(SELECT value FROM json_each(?))" : "?";
    const { statement, names } = this.#prepare(query.render(values, placeholder));
    const bound = values.map((v) => Array.isArray(v) ? JSON.stringify(v) : v as string);
    return Promise.resolve((statement.all(...bound) as unknown as unknown[][]).map((cells) => {
      const row: Record<string, unknown> = {};
      names.forEach((name, i) => row[name] = cells[i]);
      return row as Row;
    }));
  }

  insert<Row>(table: string, columns: readonly (keyof Row & string)[], rows: Row[]): Promise<void> {
    if (table === "audit" && this.#nextEvent && rows.length > 0) {
      const seq = this.#nextEvent;
      this.#nextEvent = undefined;
      const numbered = rows.map((row, i) => ({ ...row, seq: seq + i }));
      return this.insert(table, [...columns, "seq"], numbered);
    }
    // SQLite copies the pages that a statement touches, so many rows in one statement cost less.
    let done = 0;
    for (const size of [128, 16, 1]) {
      if (rows.length - done < size) continue;
      const tuples = Array(size).fill(`(${columns.map(() => "?")})`);
      const { statement } = this.#prepare(
        `INSERT INTO ${table} (${columns.map(columnOf)}) VALUES ${tuples}`,
      );
      while (rows.length - done >= size) {
        const values: SQLInputValue[] = [];
        for (const row of rows.slice(done, done += size)) {
          for (const name of columns) values.push((row[name] ?? null) as SQLInputValue);
        }
        statement.run(...values);
      }
    }
    return Promise.resolve();
  }

  clock(): Promise<Clock> {
    const { now, lastEventAt, stored } = this.#reading;
    return Promise.resolve(this.#clock ??= clockOf(now, lastEventAt, stored, this.#heartbeat()));
  }

  /** A gate of format 1 does not read the state, so `user_version` shuts it out unless serving. */
  setState(state: HomeState, nextEvent: number): Promise<void> {
    this.#prepare("UPDATE home SET state = ?").statement.run(state);
    this.#db.exec(`PRAGMA user_version = ${state === "serving" ? 1 : 2}`);
    this.#nextEvent = nextEvent;
    return Promise.resolve();
  }

  #whenFree<T>(attempt: () => T, since?: number): Promise<T> {
    return whenFree(this.#path, WRITE_TIMEOUT, attempt, since);
  }

  /** With a rollback journal a commit waits for readers, and keeps new ones out between tries. */
  async #commit(): Promise<void> {
    // A commit into a log that has been deleted meanwhile would be seen by nobody, so it must fail.
    closeOrphans(this.#path);
    await this.#whenFree(() => this.#run("COMMIT"));
    await emptyLog(this.#db, this.#path);
  }

  /** Reads the format, the state and the clock, as they are when a transaction begins. */
  #readHome(): void {
    const hasHome = this.format >= FORMAT || formatOf(this.#db) > 1;
    const [lastEventAt, format, state, witness] = this.#prepare(
      hasHome
        ? `SELECT (${LAST_EVENT_AT}), format, state, ${PACKED_WITNESS} FROM home`
        : `SELECT (${LAST_EVENT_AT}), 1, 'serving', NULL`,
    ).statement.get() as unknown as [number | null, number, HomeState, string | null];
    refuseNewer(format);
    this.format = format;
    this.state = state;
    this.#reading = { now: Date.now(), lastEventAt, stored: unpackWitness(witness) };
    this.#clock = undefined;
  }

  async #migrate(since: number): Promise<void> {
    if (await this.#whenFree(() => formatOf(this.#db), since) >= FORMAT) return;
    await this.#whenFree(() => this.#run("BEGIN IMMEDIATE"), since);
    try {
      migrate(this.#db);
      await this.#commit();
    } finally {
      this.#rollBack();
    }
  }

  #rollBack(): void {
    this.#nextEvent = undefined;
    if (this.#db.isTransaction) this.#run("ROLLBACK");
  }

  #run(text: string): void {
    this.#prepare(text).statement.run();
  }

  /** A crash, a full disk or a long read may have left changes in the log. */
  close(): void {
    closeOrphans(this.#path);
    if (!this.isOpen) return;
    if (!isLogEmpty(this.#path)) tryEmptyLog(this.#db, this.#path);
    this.#db.close();
  }

  #prepare(text: string): { statement: StatementSync; names: string[] } {
    let prepared = this.#statements.get(text);
    if (!prepared) {
      const statement = prepareArrays(this.#db, text);
      prepared = { statement, names: statement.columns().map(({ name }) => fieldOf(name)) };
      this.#statements.set(text, prepared);
    }
    return prepared;
  }
}
