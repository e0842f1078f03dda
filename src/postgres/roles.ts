/** The one table of database roles. Grants, the readiness check and the docs all read it. @module */

/** For each table or function, its privileges as GRANT writes them, with columns in order. */
export type Contract = Record<string, string[]>;

const APPEND = ["SELECT", "INSERT"];

/** What every role needs to prove that it is ready. */
const READY: Contract = { migrations: ["SELECT"], schema_objects: ["SELECT"] };

/** What every mutation needs. */
const MUTATE: Contract = {
  ...READY,
  turn: ["SELECT", "UPDATE"],
  clock: ["SELECT"],
  mutations: APPEND,
  audit: ["INSERT"],
};

export const ROLES = {
  "admin": {
    ...MUTATE,
    audit: APPEND,
    key_reservations: APPEND,
    keys: [...APPEND, "UPDATE (backup_proof, digest, retired_at, state)"],
    activations: ["INSERT"],
    identities: APPEND,
    identity_changes: ["INSERT"],
    disabled_identities: ["SELECT"],
    credential_versions: APPEND,
    credentials: ["SELECT"],
    locators: APPEND,
    handovers: APPEND,
    handover_steps: APPEND,
    discarded_stages: APPEND,
    deliveries: APPEND,
    worker_sessions: ["SELECT"],
    last_used: ["SELECT"],
    gates: ["SELECT"],
    "snapshot(text[])": ["EXECUTE"],
    "now_ms()": ["EXECUTE"],
  },
  "runtime": {
    ...READY,
    keys: ["SELECT (created_at, digest, key_id, state)"],
    last_used: [...APPEND, "UPDATE"],
    gates: [...APPEND, "UPDATE", "DELETE"],
    clock: ["SELECT"],
    "open_session(text,bigint,text,bigint)": ["EXECUTE"],
    "snapshot(text[])": ["EXECUTE"],
    "now_ms()": ["EXECUTE"],
  },
  "key-gc": {
    ...MUTATE,
    keys: APPEND,
    destructions: [...APPEND, "UPDATE (completed_at, proof)"],
    credential_versions: ["SELECT (created_at, key_id)"],
    credentials: ["SELECT (expires_at, key_id, state)"],
    handovers: [
      "SELECT (acknowledged_at, closed_at, compacted_at, handover_id, key_id, predecessor_key_id, state)",
      "UPDATE (compacted_at)",
    ],
    "now_ms()": ["EXECUTE"],
  },
} satisfies Record<string, Contract>;

export type Role = keyof typeof ROLES;
export const ROLE_NAMES = Object.keys(ROLES) as Role[];

/** The owner has no contract: it makes the schema and the other roles. */
export type Login = Role | "owner";

/** Roles belong to the server, so a database with another name gets its own. */
export function roleName(role: Role, database: string): string {
  const place = database === "peppermill" ? "" : `${database}_`;
  return `peppermill_${place}${role.replaceAll("-", "_")}`;
}
