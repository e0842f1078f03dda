import { OPEN_STATES, OUTBOX } from "../../../core/rollover/rollover.ts";
import { credentials, identities } from "../../../core/sql/credentials.ts";
import { catalog } from "../../../core/sql/keys.ts";
import { ledger } from "../../../core/sql/ledger.ts";
import { and, column, type Connection, type Query, sql } from "../../../core/sql/query.ts";
import { DELIVERED, isUndrained, rollovers } from "../../../core/sql/rollovers.ts";
import type { Delivery, DeliveryTx } from "../delivery.ts";

/** Every port of a delivery, over one transaction. */
export function deliveryPorts(db: Connection): DeliveryTx {
  async function where(rest: Query): Promise<Delivery[]> {
    const rows = await db.all<Omit<Delivery, "target"> & { target: string }>(sql`
      SELECT h.*, d.generation, d.target, (SELECT count(*) > 0 FROM handover_steps s
        WHERE s.handover_id = h.handover_id AND s.state = 'published') AS published,
        (SELECT state <> 'active' FROM credentials c WHERE c.credential_id = h.credential_id) AS revoked
      FROM deliveries d JOIN handovers h ON h.handover_id = d.handover_id WHERE ${rest}`);
    return rows.map((row) => ({ ...row, target: JSON.parse(row.target) }));
  }
  return {
    ...ledger(db),
    keys: catalog(db),
    credentials: credentials(db),
    identities: identities(db),
    rollovers: rollovers(db),
    deliveries: {
      get: async (id) => (await where(sql`d.handover_id = ${id}`))[0],
      async latest(of) {
        const whose = "subject" in of ? sql`d.subject = ${of.subject}` : sql`d.place = ${of.place}`;
        return (await where(sql`${whose} ORDER BY d.generation DESC LIMIT 1`))[0];
      },
      // The open ones are found first, so that the query never scans the closed ones.
      open: ({ destination, after, limit }) =>
        where(sql`d.handover_id = ANY(ARRAY(SELECT handover_id FROM handovers
            WHERE state IN ${OPEN_STATES} AND courier <> ${OUTBOX}
            ${and`courier = ${destination}`} ${and`handover_id > ${after}`}))
          ORDER BY d.handover_id LIMIT ${limit}`),
      add: (delivery) =>
        db.insert("deliveries", ["rolloverId", "subject", "place", "generation", "target"], [
          { ...delivery, target: JSON.stringify(delivery.target) },
        ]),
      async undrained(keyId, destinations, now, limit) {
        const query = sql`SELECT c.subject FROM credentials c WHERE ${
          isUndrained(keyId, "workers", now)
        }
          AND (SELECT h.courier FROM deliveries d JOIN handovers h USING (handover_id)
            WHERE d.subject = c.subject ORDER BY d.generation DESC LIMIT 1) IN ${destinations}
          ORDER BY c.expires_at, c.credential_id LIMIT ${limit}`;
        return [...new Set(await column(db, query))];
      },
      tokenless: async (subject) =>
        (await column(
          db,
          sql`SELECT credential_id FROM credentials c WHERE subject = ${subject}
            AND state = 'active' AND digest = '' AND ${DELIVERED}
            ORDER BY credential_id DESC LIMIT 1`,
        ))[0],
    },
  };
}
