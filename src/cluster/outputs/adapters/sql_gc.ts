import { ledger } from "../../../core/sql/ledger.ts";
import { column, type Connection, sql } from "../../../core/sql/query.ts";
import type { CollectionTx } from "../collect.ts";

export function collectionPorts(db: Connection): CollectionTx {
  return {
    ...ledger(db),
    expired: (at, limit) =>
      column(
        db,
        sql`SELECT output_id FROM outputs WHERE holds = 0 AND expires_at <= ${at} ORDER BY expires_at LIMIT ${limit}`,
      ),
    remove: async (ids) =>
      (await column(
        db,
        sql`DELETE FROM outputs WHERE output_id IN ${ids} AND holds = 0 RETURNING output_id`,
      )).length,
  };
}
