import { credentials, identities } from "./credentials.ts";
import { appendOnly, type Dialect } from "./dialect.ts";
import { handovers } from "./handovers.ts";
import { keys } from "./keys.ts";

/** What the first migration of either store creates. */
export function schema(dialect: Dialect): string {
  return [journal, keys, identities, credentials, handovers].flatMap((part) => part(dialect))
    .join("\n");
}

function journal(dialect: Dialect): string[] {
  const { table } = dialect;
  return [
    table(
      "mutations",
      `mutation_id TEXT PRIMARY KEY,
      request TEXT NOT NULL,
      result TEXT NOT NULL`,
    ),
    appendOnly(dialect, "mutations"),

    table(
      "audit",
      `seq INTEGER PRIMARY KEY,
      at INTEGER NOT NULL,
      action TEXT NOT NULL,
      actor TEXT NOT NULL,
      authentication_id TEXT,
      request_id TEXT,
      mutation_id TEXT NOT NULL,
      subject TEXT,
      credential_id TEXT,
      key_id TEXT,
      detail TEXT`,
    ),
    `CREATE INDEX audit_by_time ON audit (at, seq);
    CREATE INDEX audit_by_action ON audit (action, seq);
    CREATE INDEX audit_by_subject ON audit (subject, seq) WHERE subject IS NOT NULL;
    CREATE INDEX audit_by_credential ON audit (credential_id, seq) WHERE credential_id IS NOT NULL;
    CREATE INDEX audit_by_key ON audit (key_id, seq) WHERE key_id IS NOT NULL;`,
    appendOnly(dialect, "audit"),
  ];
}
