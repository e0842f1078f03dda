/** The verifier's read of PostgreSQL: one round trip for each group. @module */
import type { Lookup } from "../../core/credentials/verify.ts";
import { refuseNewer } from "../../core/ledger/format.ts";
import { type HomeState, notServing } from "../../core/ledger/home_state.ts";
import { unpackCredentials, unpackKeys } from "../../core/sql/packed.ts";
import { unpackWitness } from "../../core/sql/witness.ts";
import { within } from "../../platform/time.ts";
import type { Database } from "./database.ts";
import { lost, troubleOf } from "./errors.ts";

interface Reply {
  standby: boolean;
  oldestGate: number;
  state: HomeState;
  restored: number;
  /** The end of the audit log: its last event, and how many of the 32 up to it have committed. */
  place: string | null;
  /** Whether the log lacks the place that this gate saw last, with no restore to explain it. */
  lost: boolean;
  now: number;
  lastEventAt: number | null;
  witness: string | null;
  liveKeys: string | null;
  foundRows: string | null;
}

const LOOK_UP = "SELECT * FROM peppermill.look_up($1, $2)";
const LOOK_UP_IN_FORMAT_1 = `SELECT *, format AS oldest_gate, 'serving' AS state, 0 AS restored
  FROM peppermill.snapshot($1)`;

/** After a failure, how long a group waits for the database to come back. */
const RECONNECT_WAIT = 100;

/** `reportLoss` tells every other process when the history has gone backwards. */
export function postgresLookup(database: Database, reportLoss?: () => Promise<void>): Lookup {
  let lastFailure: unknown;
  let lastPlace = "";
  // Replies can overtake each other, so look-ups are numbered, and the latest sets `lastPlace`.
  let asked = 0;
  let answered = 0;

  async function fetch(lookupIds: string[]): Promise<Reply> {
    if (await database.ready() === 1) {
      try {
        return (await database.send<Reply>(LOOK_UP_IN_FORMAT_1, [lookupIds]))[0];
      } catch (error) {
        // A migration may have removed that function, and then the new one is tried.
        if (troubleOf(error) === "lost" || await database.reprove() === 1) throw error;
      }
    }
    return (await database.send<Reply>(LOOK_UP, [lookupIds, lastPlace]))[0];
  }

  /** Refuses a database that waits for its restore, or that lacks what an earlier look-up saw. */
  async function requireCurrent({ state, place, lost }: Reply, sequence: number): Promise<void> {
    if (state !== "serving") {
      // The database itself now keeps every gate out, until it is restored.
      lastPlace = "";
      throw notServing(state);
    }
    if (lost) {
      await reportLoss?.();
      throw notServing("rewound");
    }
    if (sequence > answered) [lastPlace, answered] = [place ?? "", sequence];
  }

  return async (lookupIds) => {
    try {
      if (lastFailure) {
        // The database was away just now, so fail early unless it is back.
        await within(RECONNECT_WAIT, database.ready(), Error).catch(() =>
          Promise.reject(lastFailure)
        );
      }
      const sequence = ++asked;
      const reply = await fetch(lookupIds);
      // A pooler can move to a standby, which may not have the last revocation yet.
      if (reply.standby) throw lost("the server is a standby");
      refuseNewer(reply.oldestGate);
      await requireCurrent(reply, sequence);
      lastFailure = undefined;
      const { now, lastEventAt, restored, witness, liveKeys, foundRows } = reply;
      const [keys, found] = [unpackKeys(liveKeys), unpackCredentials(foundRows)];
      return { now, lastEventAt, restored, stored: unpackWitness(witness), keys, found };
    } catch (error) {
      throw lastFailure = error;
    }
  };
}
