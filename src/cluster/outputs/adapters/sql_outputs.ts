/** An application's side of the outputs. @module */
import { type Clock, clockOf } from "../../../core/ledger/clock.ts";
import { first, type Query, run, sql } from "../../../core/sql/query.ts";
import { PACKED_WITNESS, unpackWitness } from "../../../core/sql/witness.ts";
import type { StartState } from "../../postgres/connection.ts";
import type { Database } from "../../postgres/database.ts";
import { transact } from "../../postgres/store.ts";
import type { Insertion, OutputStore } from "../seal.ts";

export interface Holds {
  /** False if there is no such output, or it has expired. */
  hold(outputId: string, holdId: string): Promise<boolean>;
  release(outputId: string, holdId: string): Promise<void>;
}

const CLOCK = `peppermill.now_ms() AS now, (SELECT mark FROM peppermill.clock),
  ${PACKED_WITNESS.replace("FROM ", "FROM peppermill.")} AS witness`;

export function outputStore(database: Database): OutputStore & Holds {
  const one = async <Row>(...args: Parameters<Database["send"]>) =>
    (await database.send<Row>(...args))[0];
  async function withClock<Row>(...args: Parameters<Database["send"]>): Promise<Row & Clock> {
    const row = await one<Row & Omit<StartState, "state">>(...args);
    return row && { ...row, ...clockOf(row.now, row.lastEventAt, unpackWitness(row.witness)) };
  }
  return {
    current: () =>
      withClock(
        `SELECT ${CLOCK}, (SELECT key_id FROM peppermill.output_keys WHERE state = 'active')`,
      ),
    async insert({ outputId, keyId, sealedAt, expiresAt, metadata, wrappedKey, ciphertext }) {
      const values = [outputId, keyId, sealedAt, expiresAt, metadata, wrappedKey, ciphertext];
      const call = "SELECT peppermill.seal_output($1, $2, $3, $4, $5, $6, $7) AS outcome";
      return (await one<{ outcome: Insertion }>(call, values)).outcome;
    },
    find: (outputId) =>
      withClock(
        `SELECT *, ${CLOCK}, ARRAY(SELECT hold_id FROM peppermill.output_holds WHERE output_id = $1) AS hold_ids
        FROM peppermill.outputs WHERE output_id = $1`,
        [outputId],
      ),
    hold: (outputId, holdId) =>
      transact(database, "unlocked", async (db) => {
        await run(
          db,
          sql`INSERT INTO output_holds SELECT output_id, ${holdId} FROM outputs
            WHERE output_id = ${outputId} AND expires_at > greatest(now_ms(), (SELECT mark FROM clock))
            ON CONFLICT DO NOTHING`,
        );
        return !!await first(db, sql`SELECT 1 FROM ${holdRow(outputId, holdId)}`);
      }),
    release: (outputId, holdId) =>
      transact(
        database,
        "unlocked",
        (db) => run(db, sql`DELETE FROM ${holdRow(outputId, holdId)}`),
      ),
  };
}

function holdRow(outputId: string, holdId: string): Query {
  return sql`output_holds WHERE output_id = ${outputId} AND hold_id = ${holdId}`;
}
