/** The queries of `status` on the credentials as a whole. @module */
import type { Holder } from "../endings/holder.ts";
import type { HomeTx } from "../status/home.ts";
import { type Connection, first, sql } from "./query.ts";
import { ENABLED } from "./rollovers.ts";

export function health(db: Connection): Pick<HomeTx, "changesBetween" | "withoutToken"> {
  return {
    changesBetween: async (from, to) =>
      !!await first(
        db,
        sql`SELECT 1 FROM credentials WHERE state = 'active' AND expires_at > ${from}
          AND (expires_at <= ${to} OR not_before > ${from} AND not_before <= ${to}) LIMIT 1`,
      ),
    withoutToken: async (now, limit) =>
      db.format < 2 ? [] : await db.all<Holder>(sql`
        SELECT credential_id, subject FROM credentials c
        WHERE digest = '' AND state = 'active' AND expires_at > ${now} AND ${ENABLED}
          AND NOT EXISTS (SELECT 1 FROM handovers h
            WHERE h.closed_at IS NULL AND h.predecessor_id = c.credential_id)
        ORDER BY credential_id LIMIT ${limit}`),
  };
}
