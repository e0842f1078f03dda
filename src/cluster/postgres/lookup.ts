/** The verifier's read of PostgreSQL: one round trip for each group. @module */
import type { Lookup } from "../../core/credentials/verify.ts";
import { refuseNewer } from "../../core/ledger/format.ts";
import { type HomeState, notServing } from "../../core/ledger/home_state.ts";
import { unpackCredentials, unpackKeys } from "../../core/sql/packed.ts";
import { unpackWitness } from "../../core/sql/witness.ts";
import { within } from "../../platform/time.ts";
import type { Database } from "./database.ts";
import { lost, troubleOf } from "./errors.ts";

interface Packed {
  standby: boolean;
  oldestGate: number;
  state: HomeState;
  restored: number;
  /** Where the history stands, and whether the place that was sent is gone from it. */
  place: string | null;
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
const BRIEFLY = 100;

/** `reportLoss` tells every other process when the history has gone backwards. */
export function postgresLookup(database: Database, reportLoss?: () => Promise<void>): Lookup {
  let failure: unknown;
  let known = "";
  let [asked, answered] = [0, 0];

  async function fetch(lookupIds: string[]): Promise<Packed> {
    if (await database.ready() === 1) {
      try {
        return (await database.send<Packed>(LOOK_UP_IN_FORMAT_1, [lookupIds]))[0];
      } catch (error) {
        // The migration has taken that function away.
        if (troubleOf(error) === "lost" || await database.reprove() === 1) throw error;
      }
    }
    return (await database.send<Packed>(LOOK_UP, [lookupIds, known]))[0];
  }

  /** Refuses a history that lacks what an earlier group saw. */
  async function follow({ state, place, lost }: Packed, turn: number): Promise<void> {
    if (state !== "serving") {
      // The database itself now keeps every gate out, until it is restored.
      known = "";
      throw notServing(state);
    }
    if (lost) {
      await reportLoss?.();
      throw notServing("rewound");
    }
    if (turn > answered) [known, answered] = [place ?? "", turn];
  }

  return async (lookupIds) => {
    try {
      if (failure) {
        await within(BRIEFLY, database.ready(), Error).catch(() => Promise.reject(failure));
      }
      const turn = ++asked;
      const packed = await fetch(lookupIds);
      // A pooler can move to a standby, which may not have the last revocation yet.
      if (packed.standby) throw lost("the server is a standby");
      refuseNewer(packed.oldestGate);
      await follow(packed, turn);
      failure = undefined;
      const { now, lastEventAt, restored, witness, liveKeys, foundRows } = packed;
      const [keys, found] = [unpackKeys(liveKeys), unpackCredentials(foundRows)];
      return { now, lastEventAt, restored, stored: unpackWitness(witness), keys, found };
    } catch (error) {
      throw failure = error;
    }
  };
}
