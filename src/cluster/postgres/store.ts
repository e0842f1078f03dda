/** Transactions on PostgreSQL, and the store that carries them through conflicts and failovers. @module */
import { notServing } from "../../core/ledger/home_state.ts";
import type { Store } from "../../core/ledger/mutation.ts";
import { column, type Connection, sql } from "../../core/sql/query.ts";
import { PACKED_WITNESS } from "../../core/sql/witness.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { pause } from "../../platform/time.ts";
import { type Attempt, PostgresConnection, type StartState } from "./connection.ts";
import type { Database } from "./database.ts";
import { troubleOf } from "./errors.ts";

/** The advisory lock that all shared writers hold, so that a reader can wait for them: "pmil". */
const WRITERS = 0x706d696c;

/** The table `turn` is the write lock. Unlike an advisory lock, it is taken before the snapshot. */
export const SHARE_WRITE_LOCK =
  `LOCK turn IN ROW EXCLUSIVE MODE; SELECT pg_advisory_xact_lock_shared(${WRITERS})`;

const KINDS = {
  read: { isolation: "REPEATABLE READ READ ONLY", first: "" },
  /** It runs beside other shared writers, and may lose to one of them. */
  shared: { isolation: "SERIALIZABLE", first: SHARE_WRITE_LOCK },
  /** It runs while no other writer does, so it cannot lose. */
  exclusive: { isolation: "SERIALIZABLE", first: "LOCK turn IN EXCLUSIVE MODE" },
  /** Seals take no write lock, so this must see them as they commit. One runs at a time. */
  outputs: {
    isolation: "READ COMMITTED",
    first: `${SHARE_WRITE_LOCK}, pg_advisory_xact_lock(0, 2)`,
  },
  /** Its work takes whichever locks it needs. */
  unlocked: { isolation: "READ COMMITTED", first: "" },
  /** Its writes may be lost, so it waits for no disk or standby, and only briefly for a lock. */
  bestEffort: {
    isolation: "READ COMMITTED",
    first: "SET LOCAL synchronous_commit = off; SET LOCAL lock_timeout = 1500",
  },
  /** It waits for the shared writers that are under way, and then sees what they committed. */
  afterWriters: { isolation: "READ COMMITTED", first: `SELECT pg_advisory_xact_lock(${WRITERS})` },
};

type Kind = keyof typeof KINDS;

/** Scans are off, because a scan of a table that is still small puts all writers in conflict. */
function begin(kind: Kind, timeout: number, format: number): string {
  const { isolation, first } = KINDS[kind];
  const witness = format > 1 ? PACKED_WITNESS : "NULL";
  const state = format > 1 ? "home_state()" : "'serving'";
  return `BEGIN ISOLATION LEVEL ${isolation}; SET LOCAL search_path = peppermill, pg_temp;
    SET LOCAL statement_timeout = ${timeout}; SET LOCAL synchronous_commit = on;
    SET LOCAL idle_in_transaction_session_timeout = ${2 * timeout};
    SET LOCAL enable_seqscan = off; SET LOCAL jit = off; ${first};
    SELECT now_ms() AS now, mark, ${witness} AS witness, ${state} AS state FROM clock`;
}

/** Runs one transaction, with no second attempt. */
export async function transact<T>(
  database: Database,
  kind: Kind,
  work: (db: PostgresConnection) => Promise<T>,
): Promise<T> {
  const format = await database.ready();
  return database.session(async (send) => {
    try {
      const [start] = await send<StartState>(begin(kind, database.site.postgres.timeout, format));
      const db = new PostgresConnection(send, format, start);
      const result = await work(db);
      // A connection that is lost before this line leaves nothing, because the server rolls back.
      await db.send("COMMIT");
      // One that is lost during COMMIT leaves all or nothing, and only the database can tell which.
      return result;
    } catch (error) {
      if (troubleOf(error) !== "lost") await send("ROLLBACK").catch(() => {});
      throw error;
    }
  });
}

/** How far an attempt at a write has come, which decides what its failure means. */
type Progress<T> =
  | { step: "beginning" }
  | { step: "working"; db: PostgresConnection }
  | { step: "committing"; db: PostgresConnection; result: T };

/** A store for `endings` also writes to a database that waits for its restore. */
export function postgresStore<Tx>(
  database: Database,
  ports: (db: Connection) => Tx,
  purpose?: "outputs" | "endings",
): Store<Tx> {
  let hasConnected = false;

  /** Repeats `attempt` after a lost connection, unless the database was never there. */
  async function throughFailover<T>(attempt: () => Promise<T>, mayRepeat = () => true): Promise<T> {
    if (!hasConnected) await database.ready();
    hasConnected = true;
    for (let deadline;; await pause(100)) {
      try {
        return await attempt();
      } catch (error) {
        deadline ??= performance.now() + database.site.postgres.timeout;
        if (troubleOf(error) !== "lost" || !mayRepeat() || performance.now() > deadline) {
          throw error;
        }
      }
    }
  }

  function write<T>(kind: Kind, work: (tx: Tx) => Promise<T>, pure: boolean): Promise<T> {
    let progress: Progress<T>;

    function attempt(): Promise<T> {
      progress = { step: "beginning" };
      return transact(database, kind, async (db) => {
        progress = { step: "working", db };
        if (db.state !== "serving" && purpose !== "endings") throw notServing(db.state);
        const result = await work(ports(db));
        if (db.witnessIsDue) db.witnessTime();
        if (!db.wrote) db.makeCommitWaitForStandby();
        progress = { step: "committing", db, result };
        return result;
      }).catch(afterFailure);
    }

    async function afterFailure(error: unknown): Promise<T> {
      const trouble = troubleOf(error);
      // If only the reply to COMMIT was lost, the result holds, and its token must not be dropped.
      if (trouble === "lost" && progress.step === "committing") {
        const { db, result } = progress;
        if (db.attempt && await isCommitted(db.attempt)) return result;
      }
      // A change that the rules refuse still witnesses the time.
      if (!trouble && progress.step !== "beginning" && progress.db.witnessIsDue) {
        await transact(database, "bestEffort", (db) => db.witnessTime()).catch(() => {});
      }
      throw error;
    }

    // Work that is not pure may have changed a file, so once it has started it is not repeated.
    return throughFailover(attempt, () => pure || progress.step === "beginning");
  }

  /** The exclusive lock is granted only once the transaction in question has ended, either way. */
  function isCommitted({ mutationId, attemptId }: Attempt): Promise<boolean> {
    async function look(db: PostgresConnection): Promise<boolean> {
      db.makeCommitWaitForStandby();
      const query = "SELECT 1 FROM mutations WHERE mutation_id = $1 AND attempt = $2";
      return (await db.send(query, [mutationId, attemptId])).length > 0;
    }
    return throughFailover(() => transact(database, "exclusive", look)).catch(({ message }) => {
      const [id] = mutationId.split("/");
      throw new PeppermillError(
        "commit_unknown",
        `Mutation ${id} was sent, and may or may not have been committed. ${message}`,
        `Run the command again with \`--mutation ${id}\`. That makes the change only if it was not.`,
      );
    });
  }

  return {
    read: (work) => throughFailover(() => transact(database, "read", (db) => work(ports(db)))),
    lastFinalEvent: () => throughFailover(() => transact(database, "afterWriters", lastEvent)),
    write(work, pure = false) {
      if (purpose === "outputs") return write("outputs", work, true);
      if (!pure) return write("exclusive", work, pure);
      // A writer that loses runs again where it cannot, so no caller sees a serialization failure.
      return write("shared", work, pure).catch((error) => {
        if (troubleOf(error) !== "contended") throw error;
        return write("exclusive", work, pure);
      });
    },
  };
}

async function lastEvent(db: Connection): Promise<number> {
  return (await column<number>(db, sql`SELECT coalesce(max(seq), 0) FROM audit`))[0];
}
