/**
 * The rows for a group of requests cross from the database as one string of tab-separated cells,
 * which costs a fraction of what row objects do. No stored value can hold a tab.
 *
 * PostgreSQL's function `look_up` packs the same columns in the same order. Its migration is frozen,
 * so a change here needs a new migration.
 * @module
 */
import type { Found, Snapshot } from "../credentials/verify.ts";
import type { KeyState } from "../keys/key.ts";

export const PACKED_KEY = layout({
  keyId: "k.key_id",
  state: "k.state",
  digest: "coalesce(k.digest, '')",
});

export const PACKED_CREDENTIAL = layout({
  /** Which of the `wanted` lookup IDs found the credential, counting from 0. */
  position: "wanted.key",
  credentialId: "c.credential_id",
  slot: "c.slot",
  version: "c.version",
  state: "c.state",
  scheme: "c.scheme",
  subject: "c.subject",
  keyId: "c.key_id",
  digest: "c.digest",
  scopes: "c.scopes",
  rate: "coalesce(c.rate, '')",
  notBefore: "c.not_before",
  expiresAt: "c.expires_at",
  createdAt: "c.created_at",
  disabled: "coalesce((SELECT 1 FROM disabled_identities d WHERE d.subject = c.subject), 0)",
});

/** From each column's SQL: the expression that packs a row, and where in the row each cell is. */
function layout<Name extends string>(columns: Record<Name, string>) {
  const names = Object.keys(columns);
  return {
    sql: `concat_ws('\t', ${Object.values(columns).join(", ")})`,
    at: Object.fromEntries(names.map((name, i) => [name, i])) as Record<Name, number>,
    width: names.length,
  };
}

export function unpackKeys(packed: string | null): Snapshot["keys"] {
  const { at, width } = PACKED_KEY;
  const cells = packed?.split("\t") ?? [];
  const keys: Snapshot["keys"] = [];
  for (let row = 0; row < cells.length; row += width) {
    const state = cells[row + at.state] as KeyState;
    keys.push({ keyId: cells[row + at.keyId], state, digest: cells[row + at.digest] });
  }
  return keys;
}

/** Puts each credential at the position of its lookup ID. One that found nothing leaves a hole. */
export function unpackCredentials(packed: string | null): Snapshot["found"] {
  const { at, width } = PACKED_CREDENTIAL;
  const cells = packed?.split("\t") ?? [];
  const found: Snapshot["found"] = [];
  for (let row = 0; row < cells.length; row += width) {
    found[+cells[row + at.position]] = {
      credentialId: cells[row + at.credentialId],
      slot: +cells[row + at.slot],
      version: +cells[row + at.version],
      state: cells[row + at.state] as Found["state"],
      scheme: cells[row + at.scheme] as Found["scheme"],
      subject: cells[row + at.subject],
      keyId: cells[row + at.keyId],
      digest: cells[row + at.digest],
      scopes: cells[row + at.scopes],
      rate: cells[row + at.rate] || null,
      notBefore: +cells[row + at.notBefore],
      expiresAt: +cells[row + at.expiresAt],
      createdAt: +cells[row + at.createdAt],
      disabled: cells[row + at.disabled] !== "0",
    };
  }
  return found;
}
