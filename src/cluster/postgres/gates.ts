/** What gates leave in the database: last uses, Workers' sessions, and which peppers they hold. @module */
import type { Credential } from "../../core/credentials/credential.ts";
import type { HeartbeatWriter } from "../../core/credentials/heartbeat.ts";
import { PAGE_SLOTS, type UsageWriter } from "../../core/credentials/usage.ts";
import type { Register } from "../../core/gate/keywatch.ts";
import type { Opening, SessionOpener } from "../../core/gate/session.ts";
import { SILENCE } from "../../core/keys/distribution.ts";
import type { GateReport } from "../../core/keys/key.ts";
import { EARLIEST } from "../../core/ledger/clock.ts";
import { bestTime } from "../../core/ledger/mutation.ts";
import { column, type Connection, type Query, run, sql } from "../../core/sql/query.ts";
import { newId } from "../../platform/ids.ts";
import { HOUR } from "../../platform/time.ts";
import type { Database } from "./database.ts";
import { transact } from "./store.ts";

const ROWS_AT_ONCE = 5000;

function bestEffort(database: Database, statement: Query): Promise<void> {
  return transact(database, "bestEffort", (db) => run(db, statement));
}

export function usageWriter(database: Database): UsageWriter {
  // Rows are written in order, so that two gates cannot deadlock.
  const write = (slots: string[]) =>
    bestEffort(
      database,
      sql`INSERT INTO last_used SELECT CAST(slot AS bigint), now_ms() FROM unnest(${slots}) slot
        WHERE now_ms() >= ${EARLIEST} ORDER BY 1 ON CONFLICT (slot) DO UPDATE SET at = excluded.at`,
    );
  return async (pages) => {
    const slots: string[] = [];
    for (const [page, offsets] of pages) {
      slots.push(...offsets.map((offset) => `${page * PAGE_SLOTS + offset}`));
      if (slots.length >= ROWS_AT_ONCE) await write(slots.splice(0));
    }
    await write(slots);
  };
}

export function heartbeatWriter(database: Database): HeartbeatWriter {
  return (witness) => transact(database, "bestEffort", (db) => db.witnessTime(witness));
}

/** Shuts every gate out of a database whose history has gone backwards, until it is restored. */
export function lossReporter(database: Database): () => Promise<void> {
  let pending: Promise<void> | undefined;
  return () =>
    pending ??= transact(database, "unlocked", (db) => run(db, sql`SELECT doubt_history()`))
      .finally(() => pending = undefined);
}

export async function lastUsed(db: Connection, credentials: Credential[]) {
  const slots = credentials.map(({ slot }) => `${slot}`);
  const rows = await db.all<{ slot: number; at: number }>(
    sql`SELECT slot, at FROM last_used WHERE slot = ANY(CAST(${slots} AS bigint[]))`,
  );
  const times = new Map(rows.map(({ slot, at }) => [slot, at]));
  return credentials.map(({ slot }) => times.get(slot) ?? null);
}

export function sessionOpener(database: Database): SessionOpener {
  return ({ credentialId, version }, sessionId) =>
    transact(database, "bestEffort", async (db) => {
      const at = await bestTime(db);
      const call = sql`SELECT open_session(${credentialId}, ${version}, ${sessionId}, ${at})`;
      return (await column<Opening>(db, call))[0];
    });
}

export function gateRegister(database: Database): Register {
  const gateId = newId();
  return {
    keys: () =>
      transact(database, "bestEffort", (db) =>
        db.all(sql`SELECT key_id, state, digest FROM keys
          ORDER BY state = 'destroyed', created_at DESC LIMIT 32`)),
    report: ({ name, keyIds }) =>
      bestEffort(
        database,
        sql`INSERT INTO gates VALUES (${gateId}, ${name}, ${keyIds.join(" ")}, now_ms())
          ON CONFLICT (gate_id) DO UPDATE SET key_ids = excluded.key_ids, seen_at = excluded.seen_at`,
      ),
    leave: () =>
      bestEffort(
        database,
        sql`DELETE FROM gates WHERE gate_id = ${gateId} OR seen_at < now_ms() - ${HOUR}`,
      ),
  };
}

export async function gateReports(db: Connection): Promise<GateReport[]> {
  const rows = await db.all<{ name: string; keyIds: string }>(
    sql`SELECT name, key_ids FROM gates WHERE abs(now_ms() - seen_at) < ${SILENCE} ORDER BY name`,
  );
  return rows.map(({ name, keyIds }) => ({ name, keyIds: keyIds.split(" ") }));
}
