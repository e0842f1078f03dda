import type { Handovers } from "../handover/handover.ts";
import { visible } from "./hidden.ts";
import { and, column, type Connection, first, sql } from "./query.ts";

export function handovers(db: Connection): Handovers {
  const step = (handoverId: string, state: string, at: number, digest: string | null) =>
    db.insert("handover_steps", ["handoverId", "state", "at", "digest"], [{
      handoverId,
      state,
      at,
      digest,
    }]);
  return {
    get: (id) => first(db, sql`SELECT * FROM handovers WHERE handover_id = ${id}`),
    list: ({ states, courier, dueAt, after, limit }) =>
      db.all(sql`
        SELECT * FROM handovers WHERE state IN ${states} ${and`courier = ${courier}`}
        ${and`acknowledged_at + overlap <= ${dueAt}`} ${and`handover_id > ${after}`}
        ORDER BY handover_id LIMIT ${limit}`),
    async add(handover, digest) {
      await db.insert("handovers", Object.keys(handover) as (keyof typeof handover)[], [handover]);
      await step(handover.handoverId, "committed", handover.createdAt, digest);
    },
    advance: (id, state, at) => step(id, state, at, null),
    digest: async (id) =>
      (await column(
        db,
        sql`SELECT digest FROM handover_steps WHERE handover_id = ${id} AND state = 'committed'`,
      ))[0],
    isDiscarded: async (id) =>
      !!await first(db, sql`SELECT 1 FROM discarded_stages WHERE handover_id = ${id}`),
    discard: (handoverId, at) =>
      db.insert("discarded_stages", ["handoverId", "at"], [{ handoverId, at }]),
    undrained: (keyId, courier, now, limit) =>
      column(
        db,
        sql`SELECT credential_id FROM credentials c
          WHERE key_id = ${keyId} AND state = 'active' AND expires_at > ${now} AND ${visible(db)}
            AND NOT EXISTS (SELECT 1 FROM disabled_identities d WHERE d.subject = c.subject)
            AND NOT EXISTS (SELECT 1 FROM handovers h
              WHERE h.credential_id = c.credential_id
                AND (h.closed_at IS NULL OR h.courier <> ${courier}))
            AND NOT EXISTS (SELECT 1 FROM handovers h
              WHERE h.closed_at IS NULL AND h.predecessor_id = c.credential_id
                AND h.state <> 'committed')
          ORDER BY expires_at, credential_id LIMIT ${limit}`,
      ),
  };
}
