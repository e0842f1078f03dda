/** What a manager asks of the database before any approval is read: its keyset's pin, and quota. @module */
import { column, type Connection, type Query, raw, run, sql } from "../../../core/sql/query.ts";
import type { Database } from "../../postgres/database.ts";
import { SHARE_WRITE_LOCK, transact } from "../../postgres/store.ts";
import type { ManagerKind } from "../kinds.ts";
import type { Admissions, AdmissionTx } from "../manager.ts";
import type { Window } from "../quota.ts";
import { approvalPorts } from "./sql_approvals.ts";

export function admissions(database: Database, manager: ManagerKind): Admissions {
  return (work) => transact(database, "unlocked", (db) => work(admissionPorts(db, manager)));
}

function admissionPorts(db: Connection, manager: ManagerKind): AdmissionTx {
  const keysets = raw(`${manager}_keysets`);
  const quotas = raw(`${manager}_quotas`);
  const value = async (query: Query) => (await column(db, query))[0];
  return {
    ...approvalPorts(db, manager),
    async lockKeysets() {
      await run(db, raw(SHARE_WRITE_LOCK));
      await run(db, sql`SELECT pg_advisory_xact_lock(hashtext(${manager}), 0)`);
    },
    pinned: () => value(sql`SELECT keyset FROM ${keysets} ORDER BY generation DESC LIMIT 1`),
    pin: (generation, keyset) =>
      run(db, sql`INSERT INTO ${keysets} VALUES (${generation}, ${keyset}, now_ms())`),
    async claimAudience(audience) {
      await run(
        db,
        sql`INSERT INTO audiences VALUES (${audience}, ${manager}) ON CONFLICT DO NOTHING`,
      );
      return value(sql`SELECT authority FROM audiences WHERE audience = ${audience}`);
    },
    async lockWindow(key) {
      // The update changes nothing. It is there to lock a row that exists, and to return it.
      const [window] = await db.all<Window>(sql`INSERT INTO ${quotas} VALUES (${key}, 0, '{}')
        ON CONFLICT (quota_key) DO UPDATE SET opened_at = ${quotas}.opened_at
        RETURNING opened_at, admitted`);
      return window;
    },
    setWindow: (key, { openedAt, admitted }) =>
      run(
        db,
        sql`UPDATE ${quotas} SET opened_at = ${openedAt}, admitted = ${admitted} WHERE quota_key = ${key}`,
      ),
  };
}
