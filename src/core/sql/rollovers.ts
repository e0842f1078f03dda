import { OUTBOX, type Rollovers } from "../rollover/rollover.ts";
import { visible } from "./hidden.ts";
import { and, column, type Connection, first, type Query, sql } from "./query.ts";

/**
 * Whether the credential `c` belongs in a Worker's target. Either it was delivered, or a restore
 * lost its delivery: it has no token and no rollover, and all that was delivered is revoked.
 */
export const DELIVERED: Query = sql`(c.subject LIKE 'worker:%' AND coalesce(
  (SELECT h.courier <> ${OUTBOX} FROM handovers h WHERE h.credential_id = c.credential_id),
  c.digest = '' AND (SELECT count(*) > 0 AND count(*) FILTER (WHERE s.state = 'active') = 0
    FROM credentials s JOIN handovers h ON h.credential_id = s.credential_id
    WHERE s.subject = c.subject AND h.courier <> ${OUTBOX})))`;

/** Whether the subject of the credential `c` is enabled. */
export const ENABLED =
  sql`NOT EXISTS (SELECT 1 FROM disabled_identities d WHERE d.subject = c.subject)`;

/**
 * Whether `c` is live on the pepper and has yet to be replaced. A rollover to the outbox that is only
 * committed does not count as a replacement, because starting it again is what publishes it.
 */
export function isUndrained(keyId: string, of: "outbox" | "workers", now: number): Query {
  return sql`c.key_id = ${keyId} AND c.state = 'active' AND c.expires_at > ${now} AND ${ENABLED}
    AND ${of === "workers" ? DELIVERED : sql`NOT ${DELIVERED}`}
    AND NOT EXISTS (SELECT 1 FROM handovers h
      WHERE h.closed_at IS NULL AND h.credential_id = c.credential_id)
    AND NOT EXISTS (SELECT 1 FROM handovers h
      WHERE h.closed_at IS NULL AND h.predecessor_id = c.credential_id
        ${of === "outbox" ? sql`AND h.state <> 'committed'` : sql``})`;
}

export function rollovers(db: Connection): Rollovers {
  const step = (row: { rolloverId: string; state: string; at: number; digest: string | null }) =>
    db.insert("handover_steps", ["rolloverId", "state", "at", "digest"], [row]);
  return {
    get: (id) => first(db, sql`SELECT * FROM handovers WHERE handover_id = ${id}`),
    // `|| ''` keeps the planner off that column's index, which also holds every closed rollover.
    list: ({ states, destination, subject, predecessorKeyId, dueAt, after, limit }) =>
      db.all(sql`
        SELECT * FROM handovers WHERE state IN ${states} ${and`courier = ${destination}`}
        ${and`subject = ${subject}`} ${and`predecessor_key_id || '' = ${predecessorKeyId}`}
        ${and`acknowledged_at + overlap <= ${dueAt}`} ${and`handover_id > ${after}`}
        ORDER BY handover_id LIMIT ${limit}`),
    async add(rollover, digest) {
      await db.insert("handovers", Object.keys(rollover) as (keyof typeof rollover)[], [rollover]);
      const { rolloverId, createdAt: at } = rollover;
      await step({ rolloverId, state: "committed", at, digest });
    },
    advance: (rolloverId, state, at) => step({ rolloverId, state, at, digest: null }),
    digest: async (id) =>
      (await column(
        db,
        sql`SELECT digest FROM handover_steps WHERE handover_id = ${id} AND state = 'committed'`,
      ))[0],
    isDiscarded: async (id) =>
      !!await first(db, sql`SELECT 1 FROM discarded_stages WHERE handover_id = ${id}`),
    discard: (rolloverId, at) =>
      db.insert("discarded_stages", ["rolloverId", "at"], [{ rolloverId, at }]),
    undrained: (keyId, of, now, limit) =>
      column(
        db,
        sql`SELECT credential_id FROM credentials c WHERE ${isUndrained(keyId, of, now)}
          AND ${visible(db)} ORDER BY expires_at, credential_id LIMIT ${limit}`,
      ),
    expiring: (from, to, limit) =>
      db.all(sql`
        SELECT credential_id, (SELECT handover_id FROM handovers h
          WHERE h.credential_id = c.credential_id AND h.closed_at IS NULL) AS handover_id
        FROM credentials c WHERE key_id IN (SELECT key_id FROM keys) AND state = 'active'
          AND expires_at > ${from} AND expires_at < ${to} AND ${ENABLED} AND ${visible(db)}
          AND NOT EXISTS (SELECT 1 FROM handovers h
            WHERE h.closed_at IS NULL AND h.predecessor_id = c.credential_id)
        LIMIT ${limit}`),
    isDelivered: async (id) =>
      !!await first(
        db,
        sql`SELECT 1 FROM credentials c WHERE credential_id = ${id} AND ${DELIVERED}`,
      ),
    firstIssued: async (subject, expiresAt) =>
      (await column<number>(
        db,
        sql`SELECT min(created_at) FROM credentials
          WHERE subject = ${subject} AND expires_at = ${expiresAt}`,
      ))[0],
    // The query has no ORDER BY, so that the walk stops as soon as it has found enough.
    liveSuccessors({ predecessorId, predecessorKeyId, subject }, now, limit) {
      const isLive = sql`(SELECT c.state = 'active' AND c.expires_at > ${now}
        FROM credentials c WHERE c.credential_id = chain.credential_id)`;
      return column(
        db,
        sql`WITH RECURSIVE chain (credential_id) AS (
            SELECT credential_id FROM handovers WHERE state <> 'aborted'
              ${and`predecessor_id = ${predecessorId}`} ${and`subject = ${subject}`}
              ${and`predecessor_key_id = ${predecessorKeyId}`}
            UNION
            SELECT h.credential_id FROM chain JOIN handovers h ON h.predecessor_id = chain.credential_id
            WHERE h.state <> 'aborted' AND NOT ${isLive})
          SELECT credential_id FROM chain WHERE ${isLive} LIMIT ${limit}`,
      );
    },
  };
}
