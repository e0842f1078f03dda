import { newId } from "../core/ids.ts";
import type { Clock, Recorded } from "../core/mutation.ts";
import { type Connection, type Query, snakeCase, type Value } from "../sql/query.ts";
import type { Send } from "./database.ts";

/** A mutation that a transaction recorded, with a mark that no other attempt at it has. */
export interface Witness {
  mutationId: string;
  attempt: string;
}

/** One open transaction. An insert is not waited for: the next answer, or the commit's, vouches for it. */
export class PostgresConnection implements Connection {
  wrote = false;
  witness?: Witness;
  readonly #send: Send;
  readonly #clock: Clock;
  #earlier: Promise<unknown> = Promise.resolve();

  /** `clock` is as it stood when the transaction had its lock. */
  constructor(send: Send, clock: Clock) {
    [this.#send, this.#clock] = [send, clock];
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
    // With ANY the planner sees the values, and knows that few handovers are open.
    const text = query.render(values, (_, n) => `$${n}`).replace(/\bIN (\$\d+)/g, "= ANY($1)");
    return this.send(text, values);
  }

  insert<Row>(table: string, columns: readonly (keyof Row & string)[], rows: Row[]): Promise<void> {
    if (rows.length === 0) return Promise.resolve();
    this.wrote = true;
    const fields = columns.map(snakeCase);
    const records = rows.map((row) =>
      Object.fromEntries(columns.map((name, i) => [fields[i], row[name]]))
    );
    if (table === "mutations") {
      this.witness = { mutationId: (rows[0] as Recorded).mutationId, attempt: newId() };
      fields.push("attempt");
      Object.assign(records[0], { attempt: this.witness.attempt });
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

  /** What a replay read may not be on the standby yet. Only a commit that wrote waits for that. */
  countReplay(): void {
    this.send("UPDATE turn SET replays = replays + 1");
  }
}
