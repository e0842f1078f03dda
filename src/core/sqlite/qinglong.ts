/** Reading a QingLong 3 database, and never writing to it. @module */
import * as v from "valibot";
import { DatabaseSync } from "node:sqlite";
import { PeppermillError } from "../../platform/errors.ts";
import { Digest, Id, oneOf, parse } from "../../platform/fields.ts";
import { inPages } from "../../platform/page.ts";
import { NEVER } from "../../platform/time.ts";
import { Subject } from "../credentials/fields.ts";
import type { Source, SourceCredential } from "../import/qinglong.ts";

const Time = v.pipe(
  v.number("must be a number"),
  v.transform((at) => Math.min(Math.max(Math.trunc(at), 0), NEVER)),
);

const Row = v.object({
  credentialId: Id,
  version: v.pipe(v.number("must be a number"), v.safeInteger("must be a whole number")),
  state: oneOf(["active", "revoked"]),
  subject: Subject,
  keyId: Id,
  digest: Digest,
  disabled: v.pipe(v.number(), v.transform((flag) => flag !== 0)),
  notBefore: Time,
  expiresAt: Time,
});

export function openQingLong(path: string): Source & Disposable {
  const db = new DatabaseSync(path, { readOnly: true, timeout: 5000 });
  try {
    // One read transaction, so that all pages come from one moment.
    db.exec("BEGIN");
    const has = (table: string) =>
      db.prepare("SELECT 1 FROM sqlite_master WHERE name = ?").get(table);
    const latest = db.prepare(latestVersions(!!has("QingLong3ApiCredentialPepperBindings")));
    const keys = !has("QingLong3LocalOwnerPepperKeys") ? [] : db.prepare(`
      SELECT pepper_key_id AS id, lower(material_digest) AS digest FROM QingLong3LocalOwnerPepperKeys
      WHERE material_digest IS NOT NULL ORDER BY state <> 'active'`).all();
    const summary = db.prepare(`
      SELECT count(*) || '/' || total(created_at_ms) || '/' ||
        (SELECT count(*) FROM QingLong3IdentitySubjects WHERE status <> 'active') AS text
      FROM QingLong3ApiCredentials`).get()!;
    return {
      fingerprint: summary.text as string,
      keyDigests: new Map(keys.map(({ id, digest }) => [id as string, digest as string])),
      *credentials() {
        for (const page of inPages(latest.iterate(), 1000)) yield page.map(parseRow);
      },
      [Symbol.dispose]: () => db.close(),
    };
  } catch (error) {
    db.close();
    throw new PeppermillError(
      "invalid_input",
      `${path} cannot be read as a QingLong 3 database: ${(error as Error).message}.`,
      "Copy the database together with its -wal file, if it has one.",
    );
  }
}

function parseRow(row: Record<string, unknown>): SourceCredential {
  return parse(Row, row, `QingLong credential ${`${row.credentialId}`.slice(0, 64)}`);
}

/** With `max`, SQLite takes a group's other columns from the row that has the maximum. */
function latestVersions(hasBindings: boolean): string {
  const binding = `(SELECT pepper_key_id FROM QingLong3ApiCredentialPepperBindings b
    WHERE b.credential_id = c.credential_id AND b.credential_version = c.version)`;
  return `
    SELECT c.credential_id AS credentialId, c.version, c.state,
      c.subject_type || ':' || c.subject_id AS subject,
      coalesce(${hasBindings ? binding : "NULL"}, 'legacy-v1') AS keyId,
      c.secret_digest AS digest, s.status IS NOT 'active' AS disabled,
      CAST(c.not_before_at_ms AS REAL) AS notBefore, CAST(c.expires_at_ms AS REAL) AS expiresAt
    FROM (SELECT *, max(version) FROM QingLong3ApiCredentials GROUP BY credential_id) c
    LEFT JOIN QingLong3IdentitySubjects s USING (subject_type, subject_id)`;
}
