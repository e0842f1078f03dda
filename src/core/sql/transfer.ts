/**
 * The form in which a home moves from SQLite to PostgreSQL: JSON Lines. The first line is the
 * header. Then each table has a line `{"table", "columns"}` and an array for each row. The last line
 * is the trailer, which shows that nothing was cut off. `export_format.ts` has both.
 * @module
 */

/** Each table comes after those that it refers to. */
export const TRANSFERRED = [
  "mutations",
  "audit",
  "key_reservations",
  "keys",
  "activations",
  "destructions",
  "identities",
  "identity_changes",
  "disabled_identities",
  "credential_versions",
  "credentials",
  "locators",
  "handovers",
  "handover_steps",
  "discarded_stages",
] as const;

/** The edge keeps this table in a file. */
export const LAST_USED = { table: "last_used", columns: ["slot", "at"] } as const;
