/**
 * A group's rows cross from the database as one string of tab-separated fields, which costs a
 * fraction of what row objects do. No stored field can hold a tab.
 * @module
 */
import type { Found, Snapshot } from "../credentials/verify.ts";

export const PACKED_KEY = "concat_ws('\t', key_id, state, coalesce(digest, ''))";

export function unpackKeys(packed: string | null): Snapshot["keys"] {
  const cells = packed?.split("\t") ?? [];
  const keys: Snapshot["keys"] = [];
  for (let i = 0; i < cells.length;) {
    keys.push({ keyId: cells[i++], state: cells[i++] as "active", digest: cells[i++] });
  }
  return keys;
}

/** The fields of a credential `c`. Before them comes the position of the locator that found it. */
export const PACKED_CREDENTIAL = `c.credential_id, c.slot, c.version, c.state, c.scheme, c.subject,
  c.key_id, c.digest, c.scopes, coalesce(c.rate, ''), c.not_before, c.expires_at, c.created_at,
  coalesce((SELECT 1 FROM disabled_identities d WHERE d.subject = c.subject), 0)`;

export function unpackCredentials(packed: string | null): Snapshot["found"] {
  const cells = packed?.split("\t") ?? [];
  const found: Snapshot["found"] = [];
  for (let i = 0; i < cells.length;) {
    found[+cells[i++]] = {
      credentialId: cells[i++],
      slot: +cells[i++],
      version: +cells[i++],
      state: cells[i++] as Found["state"],
      scheme: cells[i++] as Found["scheme"],
      subject: cells[i++],
      keyId: cells[i++],
      digest: cells[i++],
      scopes: cells[i++],
      rate: cells[i++] || null,
      notBefore: +cells[i++],
      expiresAt: +cells[i++],
      createdAt: +cells[i++],
      disabled: cells[i++] !== "0",
    };
  }
  return found;
}
