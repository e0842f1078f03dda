import { listScopes } from "../credentials/verify.ts";
import { endOf, idOf, numberOf } from "../import/ids.ts";
import type { Imports, Known, Unfinished } from "../import/ports.ts";
import { hiddenBy, visible } from "./hidden.ts";
import { column, type Connection, first, raw, run, sql } from "./query.ts";

export function imports(db: Connection): Imports {
  const table = () => db.format < 2 ? "locators" : "all_locators";
  return {
    findByLookupId: (lookupIds) =>
      db.all(sql`SELECT * FROM ${raw(table())} c WHERE locator IN ${lookupIds} AND ${visible(db)}`),
    async known(lookupIds) {
      const rows = await db.all<Omit<Known, "scopes"> & { scopes: string }>(sql`
        SELECT locator, state, digest, subject, scopes, rate, expires_at,
          ${hiddenBy(db)} AS hidden_by
        FROM ${raw(table())} l JOIN credentials c ON c.credential_id = l.credential_id
        WHERE locator IN ${lookupIds}`);
      return rows.map((row) => ({ ...row, scopes: listScopes(row.scopes) }));
    },
    addLookupIds: (rows) => db.insert(table(), ["lookupId", "credentialId"], rows),
    unfinished: async () =>
      db.format < 2 ? [] : await db.all<Unfinished>(
        sql`SELECT prefix, state, beats, at FROM imports ORDER BY prefix`,
      ),
    begin: (prefix, { at, actor, authenticationId, requestId, mutationId }) =>
      run(
        db,
        sql`INSERT INTO imports VALUES (${prefix}, 'staging', 0, ${idOf(prefix, 0)}, ${at},
          ${actor}, ${authenticationId ?? null}, ${requestId ?? null}, ${mutationId})`,
      ),
    beat: async (prefix, beats) =>
      !!await first(
        db,
        sql`UPDATE imports SET beats = beats + 1
          WHERE prefix = ${prefix} AND state = 'staging' AND beats = ${beats} RETURNING beats`,
      ),
    decide: (prefix, state) =>
      run(
        db,
        sql`UPDATE imports SET state = ${state} WHERE prefix = ${prefix} AND state = 'staging'`,
      ),
    finishSome: (prefix, at, limit) => finishSome(db, prefix, at, limit),
    bind: (keyId, { digest, backupProof }) =>
      run(
        db,
        sql`UPDATE keys SET state = 'staged', digest = ${digest}, backup_proof = ${backupProof}
          WHERE key_id = ${keyId}`,
      ),
    retire: (keyId, at) =>
      run(db, sql`UPDATE keys SET state = 'retired', retired_at = ${at} WHERE key_id = ${keyId}`),
  };
}

/** `settled_through` is the last credential ID that has been audited or deleted. */
async function finishSome(
  db: Connection,
  prefix: string,
  at: number,
  limit: number,
): Promise<boolean> {
  const [from] = await column(
    db,
    sql`SELECT settled_through FROM imports WHERE prefix = ${prefix} AND state <> 'staging'`,
  );
  if (!from) return false;
  const next = idOf(prefix, numberOf(from) + limit);
  const more = !!await first(db, sql`SELECT 1 FROM credentials WHERE credential_id = ${next}`);
  const through = more ? next : endOf(prefix);
  await run(
    db,
    sql`INSERT INTO audit
        (at, action, actor, authentication_id, request_id, mutation_id, subject, credential_id, key_id)
      SELECT ${at}, 'credential.import', actor, authentication_id, request_id, mutation_id, subject,
        credential_id, key_id
      FROM imports i CROSS JOIN credentials
      WHERE prefix = ${prefix} AND i.state = 'committed'
        AND credential_id > ${from} AND credential_id <= ${through}
      ORDER BY credential_id`,
  );
  // If the import was abandoned, a trigger deletes the rows that this passes.
  await run(db, sql`UPDATE imports SET settled_through = ${through} WHERE prefix = ${prefix}`);
  if (!more) await run(db, sql`DELETE FROM imports WHERE prefix = ${prefix}`);
  return more;
}
