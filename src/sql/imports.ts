import type { Imports } from "../imports/ports.ts";
import { type Connection, run, sql } from "./query.ts";

export function imports(db: Connection): Imports {
  return {
    locate: (locators) => db.all(sql`SELECT * FROM locators WHERE locator IN ${locators}`),
    addLocators: (rows) => db.insert("locators", ["locator", "credentialId"], rows),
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
