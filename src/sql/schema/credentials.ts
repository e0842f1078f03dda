import { appendOnly, type Dialect, permanent } from "./dialect.ts";

export function identities(dialect: Dialect): string[] {
  const { table, after } = dialect;
  return [
    table("identities", "subject TEXT PRIMARY KEY, created_at INTEGER NOT NULL"),
    appendOnly(dialect, "identities"),

    table(
      "identity_changes",
      `seq INTEGER PRIMARY KEY,
      subject TEXT NOT NULL REFERENCES identities,
      status TEXT NOT NULL CHECK (status IN ('active', 'disabled')),
      at INTEGER NOT NULL`,
    ),
    appendOnly(dialect, "identity_changes"),

    // Current state. It is small, so verification's look into it is nearly free.
    table("disabled_identities", "subject TEXT PRIMARY KEY"),
    after(
      "apply_identity_change",
      "INSERT ON identity_changes",
      `DELETE FROM disabled_identities WHERE subject = NEW.subject;
      INSERT INTO disabled_identities SELECT NEW.subject WHERE NEW.status = 'disabled';`,
    ),
  ];
}

export function credentials(dialect: Dialect): string[] {
  const { table, refuse, after } = dialect;
  return [
    table(
      "credential_versions",
      `seq INTEGER PRIMARY KEY,
      credential_id TEXT NOT NULL,
      version INTEGER NOT NULL,
      state TEXT NOT NULL CHECK (state IN ('active', 'revoked')),
      scheme TEXT NOT NULL CHECK (scheme = 'native' OR scheme = 'imported' OR scheme = 'qinglong'),
      subject TEXT NOT NULL REFERENCES identities,
      key_id TEXT NOT NULL REFERENCES keys,
      digest TEXT NOT NULL,
      scopes TEXT NOT NULL,
      name TEXT,
      rate TEXT,
      not_before INTEGER NOT NULL,
      expires_at INTEGER NOT NULL,
      created_at INTEGER NOT NULL,
      UNIQUE (credential_id, version)`,
    ),
    "CREATE INDEX versions_by_key ON credential_versions (key_id, created_at);",
    appendOnly(dialect, "credential_versions"),
    refuse(
      "new_secrets_use_the_active_key",
      "INSERT ON credential_versions",
      `NEW.state = 'active' AND NEW.scheme <> 'qinglong'
      AND (SELECT state FROM keys WHERE key_id = NEW.key_id) <> 'active'`,
    ),

    // Current state: each credential's latest version, so that verification reads one row.
    table(
      "credentials",
      `credential_id TEXT PRIMARY KEY,
      slot INTEGER NOT NULL,
      version INTEGER NOT NULL,
      state TEXT NOT NULL,
      scheme TEXT NOT NULL,
      subject TEXT NOT NULL,
      key_id TEXT NOT NULL,
      digest TEXT NOT NULL,
      scopes TEXT NOT NULL,
      rate TEXT,
      not_before INTEGER NOT NULL,
      expires_at INTEGER NOT NULL,
      created_at INTEGER NOT NULL,
      name TEXT`,
    ),
    `CREATE INDEX credentials_by_subject ON credentials (subject, credential_id);
    CREATE INDEX credentials_by_key ON credentials (key_id, credential_id);
    CREATE INDEX live_credentials ON credentials (key_id, expires_at, credential_id)
      WHERE state = 'active';
    CREATE INDEX revoked_credentials ON credentials (credential_id) WHERE state = 'revoked';`,
    permanent(dialect, "credentials"),
    refuse(
      "versions_follow_in_order_until_revoked",
      "UPDATE ON credentials",
      `OLD.state = 'revoked' OR NEW.version <= OLD.version OR NEW.subject <> OLD.subject
      OR NOT EXISTS (SELECT 1 FROM credential_versions
        WHERE credential_id = NEW.credential_id AND version = NEW.version)`,
    ),
    after(
      "apply_version",
      "INSERT ON credential_versions",
      `INSERT INTO credentials VALUES (
        NEW.credential_id, NEW.seq, NEW.version, NEW.state, NEW.scheme, NEW.subject, NEW.key_id,
        NEW.digest, NEW.scopes, NEW.rate, NEW.not_before, NEW.expires_at, NEW.created_at, NEW.name)
      ON CONFLICT (credential_id) DO UPDATE SET
        version = NEW.version, state = NEW.state, scheme = NEW.scheme, subject = NEW.subject,
        key_id = NEW.key_id, digest = NEW.digest, scopes = NEW.scopes, rate = NEW.rate,
        not_before = NEW.not_before, expires_at = NEW.expires_at, name = NEW.name;`,
    ),

    // An imported key carries no ID, and is found by a prefix of its hash.
    table(
      "locators",
      "locator TEXT PRIMARY KEY, credential_id TEXT NOT NULL REFERENCES credentials",
    ),
    appendOnly(dialect, "locators"),
  ];
}
