/**
 * Transactions on PostgreSQL. Every write of authority is serializable. One that also touches files runs alone,
 * under a lock on the table `turn`. Pure ones share that lock, and one that loses to the others
 * runs again alone, so no serialization failure reaches a caller.
 * @module
 */
import { notServing } from "../../core/ledger/home_state.ts";
import type { Store } from "../../core/ledger/mutation.ts";
import { column, type Connection, sql } from "../../core/sql/query.ts";
import { PACKED_WITNESS } from "../../core/sql/witness.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { pause } from "../../platform/time.ts";
import { type Attempt, type Opening, PostgresConnection } from "./connection.ts";
import type { Database } from "./database.ts";
import { troubleOf } from "./errors.ts";

/** Held in common by writers that run side by side. It spells "pmil". */
const SIDE_BY_SIDE = 0x706d696c;

export const SHARE_TURN =
  `LOCK turn IN ROW EXCLUSIVE MODE; SELECT pg_advisory_xact_lock_shared(${SIDE_BY_SIDE})`;

/** LOCK comes before the snapshot, which an advisory lock would not. */
const MODES = {
  read: ["REPEATABLE READ READ ONLY", ""],
  alone: ["SERIALIZABLE", "LOCK turn IN EXCLUSIVE MODE"],
  shared: ["SERIALIZABLE", SHARE_TURN],
  /** Outputs are sealed with no turn, so their upkeep must see past each lock. One runs at a time. */
  outputs: ["READ COMMITTED", `${SHARE_TURN}, pg_advisory_xact_lock(0, 2)`],
  /** For work that takes its own locks. */
  call: ["READ COMMITTED", ""],
  /** For what may be lost. It waits for no disk or standby, and for no lock as long as a gate waits. */
  note: ["READ COMMITTED", "SET LOCAL synchronous_commit = off; SET LOCAL lock_timeout = 1500"],
  /** Once it has begun, every earlier write has ended, and it sees them all. */
  settled: ["READ COMMITTED", `SELECT pg_advisory_xact_lock(${SIDE_BY_SIDE})`],
};

type Mode = keyof typeof MODES;

/** A scan of a table that is still small would be planned once, and put all writers in conflict. */
function opening(mode: Mode, timeout: number, format: number): string {
  const [isolation, last] = MODES[mode];
  const [witness, state] = format > 1 ? [PACKED_WITNESS, "home_state()"] : ["NULL", "'serving'"];
  return `BEGIN ISOLATION LEVEL ${isolation}; SET LOCAL search_path = peppermill, pg_temp;
    SET LOCAL statement_timeout = ${timeout}; SET LOCAL synchronous_commit = on;
    SET LOCAL idle_in_transaction_session_timeout = ${2 * timeout};
    SET LOCAL enable_seqscan = off; SET LOCAL jit = off; ${last};
    SELECT now_ms() AS now, mark, ${witness} AS witness, ${state} AS state FROM clock`;
}

/** One transaction, with no second attempt. */
export async function transact<T>(
  database: Database,
  mode: Mode,
  work: (db: PostgresConnection) => Promise<T>,
): Promise<T> {
  const format = await database.ready();
  return database.session(async (send) => {
    try {
      const [opened] = await send<Opening>(opening(mode, database.site.postgres.timeout, format));
      const db = new PostgresConnection(send, format, opened);
      const result = await work(db);
      await db.send("COMMIT");
      return result;
    } catch (error) {
      if (troubleOf(error) !== "lost") await send("ROLLBACK").catch(() => {});
      throw error;
    }
  });
}

/** An `endings` store also writes to a database that waits for its restore. */
export function postgresStore<Tx>(
  database: Database,
  ports: (db: Connection) => Tx,
  only?: "outputs" | "endings",
): Store<Tx> {
  let reached = false;

  /** Repeats `attempt` through a failover, unless the database was never there. */
  async function persist<T>(attempt: () => Promise<T>, repeatable = () => true): Promise<T> {
    await (reached || database.ready());
    reached = true;
    for (let deadline;; await pause(100)) {
      try {
        return await attempt();
      } catch (error) {
        deadline ??= performance.now() + database.site.postgres.timeout;
        const again = troubleOf(error) === "lost" && repeatable();
        if (!again || performance.now() > deadline) throw error;
      }
    }
  }

  async function write<T>(mode: Mode, work: (tx: Tx) => Promise<T>, pure: boolean): Promise<T> {
    let [begun, outdated] = [false, false];
    return await persist(async () => {
      let sent: { result: T; attempt?: Attempt } | undefined;
      try {
        return await transact(database, mode, async (db) => {
          [begun, outdated] = [true, db.outdated];
          if (db.state !== "serving" && only !== "endings") throw notServing(db.state);
          const result = await work(ports(db));
          if (outdated) db.witnessTime();
          if (!db.wrote) db.countReplay();
          sent = { result, attempt: db.attempt };
          return result;
        });
      } catch (error) {
        // The reply to COMMIT was lost. The result, with its token, holds if the mutation is there.
        const { result, attempt } = sent ?? {};
        if (troubleOf(error) === "lost" && attempt && await isCommitted(attempt)) return result!;
        // A change that is refused still witnesses the time.
        if (outdated && !troubleOf(error)) {
          await transact(database, "note", (db) => db.witnessTime()).catch(() => {});
        }
        throw error;
      }
    }, () => pure || !begun);
  }

  /** It takes the turn, so the transaction in question has ended one way or the other. */
  function isCommitted({ mutationId, attempt }: Attempt): Promise<boolean> {
    const look = async (db: PostgresConnection) => {
      db.countReplay();
      const query = "SELECT 1 FROM mutations WHERE mutation_id = $1 AND attempt = $2";
      return (await db.send(query, [mutationId, attempt])).length > 0;
    };
    return persist(() => transact(database, "alone", look)).catch(({ message }) => {
      const id = mutationId.split("/")[0];
      throw new PeppermillError(
        "commit_unknown",
        `Mutation ${id} was sent, and may or may not have been committed. ${message}`,
        `Run the command again with \`--mutation ${id}\`. That makes the change only if it was not.`,
      );
    });
  }

  return {
    read: (work) => persist(() => transact(database, "read", (db) => work(ports(db)))),
    lastFinalEvent: () => persist(() => lastFinalEvent(database)),
    async write(work, pure = false) {
      if (only === "outputs") return write(only, work, true);
      try {
        if (pure) return await write("shared", work, pure);
      } catch (error) {
        if (troubleOf(error) !== "contended") throw error;
      }
      return write("alone", work, pure);
    },
  };
}

/** Numbers are drawn before the commit, so a page that went further could pass over an event. */
function lastFinalEvent(database: Database): Promise<number> {
  return transact(database, "settled", async (db) => {
    return (await column<number>(db, sql`SELECT coalesce(max(seq), 0) FROM audit`))[0];
  });
}
