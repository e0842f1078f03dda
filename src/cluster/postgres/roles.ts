/** The one table of database roles. Grants, the readiness check and the docs all read it. @module */
import type { Login } from "../../site/site.ts";

/** For each table or function, its privileges as GRANT writes them, with columns in order. */
export type Contract = Record<string, string[]>;

const APPEND = ["SELECT", "INSERT"];

/** What every role needs to prove that it is ready, and to read the time. */
const READY: Contract = {
  migrations: ["SELECT"],
  schema_objects: ["SELECT"],
  clock: ["SELECT"],
  witness: ["SELECT"],
  "now_ms()": ["EXECUTE"],
  "home_state()": ["EXECUTE"],
};

const WITNESS: Contract = { "witness_time(bigint,bigint,bigint,bigint,bigint)": ["EXECUTE"] };

/** What every audited change needs. The table `turn` is the write lock. */
const WRITE: Contract = { ...READY, ...WITNESS, turn: ["SELECT", "UPDATE"], audit: ["INSERT"] };
const MUTATE: Contract = { ...WRITE, mutations: APPEND };

/** `steps` are those of an approval that the role may take. It can read them all. */
function approvals(kind: string, steps: string[]): Contract {
  const tables = ["plans", "proposals", "decisions", "consumptions"]
    .map((name) => [`${kind}_${name}`, steps.includes(name) ? APPEND : ["SELECT"]]);
  return {
    ...WRITE,
    role_bindings: ["SELECT"],
    disabled_identities: ["SELECT"],
    ...Object.fromEntries(tables),
  };
}

function manager(kind: string): Contract {
  return {
    ...approvals(kind, ["plans", "proposals", "decisions"]),
    audiences: APPEND,
    [`${kind}_keysets`]: APPEND,
    [`${kind}_quotas`]: [...APPEND, "UPDATE"],
  };
}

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
    locators: ["SELECT"],
    all_locators: APPEND,
    imports: [...APPEND, "UPDATE (beats, settled_through, state)", "DELETE"],
    handovers: APPEND,
    handover_steps: APPEND,
    discarded_stages: APPEND,
    deliveries: APPEND,
    last_used: ["SELECT"],
    gates: ["SELECT"],
    witness: [...APPEND, "UPDATE"],
    "set_home_state(text,bigint)": ["EXECUTE"],
    "look_up(text[],text)": ["EXECUTE"],
  },
  "runtime": {
    ...READY,
    ...WITNESS,
    keys: ["SELECT (created_at, digest, key_id, state)"],
    last_used: [...APPEND, "UPDATE"],
    gates: [...APPEND, "UPDATE", "DELETE"],
    "open_session(text,bigint,text,bigint)": ["EXECUTE"],
    "look_up(text[],text)": ["EXECUTE"],
    "doubt_history()": ["EXECUTE"],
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
  },
  "worker-manager": manager("worker"),
  "worker-executor": {
    ...approvals("worker", ["consumptions"]),
    mutations: APPEND,
    keys: ["SELECT"],
    identities: APPEND,
    credential_versions: ["INSERT"],
    credentials: ["SELECT"],
    imports: ["SELECT (prefix, state)"],
    handovers: APPEND,
    handover_steps: APPEND,
    discarded_stages: APPEND,
    deliveries: APPEND,
  },
  "package-manager": { ...manager("package"), package_installs: ["SELECT"] },
  "package-executor": {
    ...approvals("package", ["consumptions"]),
    package_installs: [...APPEND, "UPDATE (attempted_at, evidence, reason, state, verified_at)"],
  },
  "output-app": {
    ...READY,
    outputs: ["SELECT"],
    output_keys: ["SELECT (key_id, state)"],
    output_holds: [...APPEND, "DELETE"],
    "seal_output(text,text,bigint,bigint,text,text,bytea)": ["EXECUTE"],
  },
  "output-gc": { ...MUTATE, outputs: ["SELECT (expires_at, holds, output_id)", "DELETE"] },
  "output-retire": {
    ...MUTATE,
    outputs: ["SELECT (key_id)"],
    output_keys: [...APPEND, "UPDATE (state)"],
    output_destructions: [...APPEND, "UPDATE (completed_at, proof)"],
  },
} satisfies Record<Exclude<Login, "owner">, Contract>;

export type Role = keyof typeof ROLES;
export const ROLE_NAMES = Object.keys(ROLES) as Role[];

/** Roles belong to the server, so a database with another name gets its own. */
export function roleName(role: Role, database: string): string {
  const place = database === "peppermill" ? "" : `${database}_`;
  return `peppermill_${place}${role.replaceAll("-", "_")}`;
}
