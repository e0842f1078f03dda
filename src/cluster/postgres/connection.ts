import { type Clock, clockOf } from "../../core/ledger/clock.ts";
import type { HomeState } from "../../core/ledger/home_state.ts";
import type { Recorded } from "../../core/ledger/mutation.ts";
import { columnOf, type Connection, type Query, type Value } from "../../core/sql/query.ts";
import { unpackWitness, witnessFields } from "../../core/sql/witness.ts";
import { newId } from "../../platform/ids.ts";

/** Sends one statement with its values, or without values several, and gives the last one's rows. */
export type Send = <Row>(text: string, values?: Value[]) => Promise<Row[]>;

/** A recorded mutation. `attemptId` tells this attempt from a retry of it by another process. */
export interface Attempt {
  mutationId: string;
  attemptId: string;
}

/** The database's clock and state at the moment when a transaction got its lock. */
export interface StartState {
  now: number;
  lastEventAt: number | null;
  witness: string | null;
  state: HomeState;
}

/** One open transaction. Inserts are not awaited: a failed one rejects the next statement. */
export class PostgresConnection implements Connection {
  readonly kind = "cluster";
  wrote = false;
  attempt?: Attempt;
  readonly state: HomeState;
  /** Whether the stored record of witnessed time should be brought up to date. */
  readonly witnessIsDue: boolean;
  readonly #send: Send;
  readonly #clock: Clock;
  #earlier: Promise<unknown> = Promise.resolve();

  constructor(send: Send, readonly format: number, start: StartState) {
    this.#send = send;
    this.#clock = clockOf(start.now, start.lastEventAt, unpackWitness(start.witness));
    this.state = start.state;
    this.witnessIsDue = format > 1 && this.#clock.outdated;
  }

  /** Rejects with the first failure of the transaction, whichever statement had it. */
  send<Row>(text: string, values?: Value[]): Promise<Row[]> {
    const sent = this.#send<Row>(text, values);
    const rows = this.#earlier.then(() => sent);
    this.#earlier = rows;
    for (const promise of [sent, rows]) promise.catch(() => {});
    return rows;
  }

  all<Row>(query: Query): Promise<Row[]> {
    const values: Value[] = [];
    // With ANY the planner sees the values, and knows that few rollovers are open.
    const text = query.render(values, (_, n) => `$${n}`).replace(/\bIN (\$\d+)/g, "= ANY($1)");
    return this.send(text, values);
  }

  insert<Row>(table: string, columns: readonly (keyof Row & string)[], rows: Row[]): Promise<void> {
    if (rows.length === 0) return Promise.resolve();
    this.wrote = true;
    const fields = columns.map(columnOf);
    const records = rows.map((row) =>
      Object.fromEntries(columns.map((name, i) => [fields[i], row[name]]))
    );
    if (table === "mutations") {
      this.attempt = { mutationId: (rows[0] as Recorded).mutationId, attemptId: newId() };
      fields.push("attempt");
      Object.assign(records[0], { attempt: this.attempt.attemptId });
    }
    this.send(
      `INSERT INTO ${table} (${fields})
      SELECT ${fields} FROM json_populate_recordset(NULL::${table}, $1)`,
      [JSON.stringify(records)],
    );
    return Promise.resolve();
  }

  clock(): Promise<Clock> {
    return Promise.resolve(this.#clock);
  }

  async setState(state: HomeState, nextEvent: number): Promise<void> {
    await this.send("SELECT set_home_state($1, $2)", [state, nextEvent]);
  }

  witnessTime(witness = this.#clock.witness): Promise<unknown> {
    return this.send("SELECT witness_time($1, $2, $3, $4, $5)", witnessFields(witness));
  }

  /** What a replay read may not be on the standby yet, and only a commit that wrote waits for it. */
  makeCommitWaitForStandby(): void {
    this.send("UPDATE turn SET replays = replays + 1");
  }
}
