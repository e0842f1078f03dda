import type { Catalog } from "../keys/key.ts";
import { MOST_REFERENCES, type References } from "../keys/references.ts";
import { column, type Connection, first, type Query, run, sql } from "./query.ts";

export function catalog(db: Connection): Catalog {
  return {
    get: (keyId) => first(db, sql`SELECT * FROM keys WHERE key_id = ${keyId}`),
    list: (destroyed) =>
      db.all(sql`
        SELECT * FROM keys ${destroyed ? sql`` : sql`WHERE state <> 'destroyed'`}
        ORDER BY created_at, generation NULLS LAST, key_id`),
    add: (key) =>
      db.insert("keys", ["keyId", "state", "digest", "backupProof", "createdAt"], [key]),
    activate: (activation) =>
      db.insert(
        "activations",
        ["generation", "keyId", "previousKeyId", "digest", "backupProof", "at"],
        [activation],
      ),
    reserved: () =>
      column(
        db,
        sql`SELECT key_id FROM key_reservations WHERE key_id NOT IN (SELECT key_id FROM keys)
          ORDER BY key_id`,
      ),
    reserve: (keyId) => run(db, sql`INSERT INTO key_reservations VALUES (${keyId})`),
  };
}

export async function references(db: Connection, keyId: string, now: number): Promise<References> {
  const count = (rows: Query) =>
    sql`(SELECT count(*) FROM (SELECT 1 ${rows} LIMIT ${MOST_REFERENCES}) n)`;
  const live =
    sql`FROM credentials WHERE key_id = ${keyId} AND state = 'active' AND expires_at > ${now}`;
  const history = sql`FROM credential_versions WHERE key_id = ${keyId}`;
  const rollovers = sql`FROM handovers
    WHERE state IN ('committed', 'published', 'acknowledged', 'recalled')
      AND ${keyId} IN (key_id, predecessor_key_id)`;
  const [row] = await db.all<References>(sql`SELECT
    ${count(live)} AS credentials,
    ${count(rollovers)} AS open_rollovers,
    ${count(history)} AS history,
    (SELECT max(expires_at) ${live}) AS last_expiry,
    (SELECT max(created_at) ${history}) AS last_version_at,
    (SELECT max(at) FROM (
      SELECT max(acknowledged_at) AS at FROM handovers WHERE key_id = ${keyId} UNION ALL
      SELECT max(acknowledged_at) FROM handovers WHERE predecessor_key_id = ${keyId}
    ) latest) AS last_acknowledged_at`);
  return row;
}
