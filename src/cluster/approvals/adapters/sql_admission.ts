/** What a manager asks of the database before any approval is read: its keyset's pin, and quota. @module */
import { column, first, raw, run, sql } from "../../../core/sql/query.ts";
import type { Database } from "../../postgres/database.ts";
import { SHARE_TURN, transact } from "../../postgres/store.ts";
import type { ManagerKind } from "../kinds.ts";
import type { Admissions } from "../manager.ts";
import type { Window } from "../quota.ts";
import { approvalPorts } from "./sql_approvals.ts";

export function admissions(database: Database, authority: ManagerKind): Admissions {
  const [keysets, quotas] = [raw(`${authority}_keysets`), raw(`${authority}_quotas`)];
  return (work) =>
    transact(database, "call", (db) =>
      work({
        ...approvalPorts(db, authority),
        async lockKeysets() {
          await db.send(SHARE_TURN);
          await run(db, sql`SELECT pg_advisory_xact_lock(hashtext(${authority}), 0)`);
        },
        pinned: async () =>
          (await column(db, sql`SELECT keyset FROM ${keysets} ORDER BY generation DESC LIMIT 1`))[
            0
          ],
        pin: (generation, keyset) =>
          run(db, sql`INSERT INTO ${keysets} VALUES (${generation}, ${keyset}, now_ms())`),
        async claimAudience(audience) {
          await run(
            db,
            sql`INSERT INTO audiences VALUES (${audience}, ${authority}) ON CONFLICT DO NOTHING`,
          );
          return (await column(
            db,
            sql`SELECT authority FROM audiences WHERE audience = ${audience}`,
          ))[0];
        },
        lockWindow: async (key) =>
          (await first<Window>(
            db,
            sql`INSERT INTO ${quotas} VALUES (${key}, 0, '{}')
              ON CONFLICT (quota_key) DO UPDATE SET opened_at = ${quotas}.opened_at
              RETURNING opened_at, admitted`,
          ))!,
        setWindow: (key, { openedAt, admitted }) =>
          run(
            db,
            sql`UPDATE ${quotas} SET opened_at = ${openedAt}, admitted = ${admitted} WHERE quota_key = ${key}`,
          ),
      }));
}
