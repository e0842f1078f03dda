/**
 * The migrations, in order. Facts are append-only; triggers keep the tables of current state in
 * step with them, and refuse whatever the rules would. Times are milliseconds since 1970.
 * @module
 */

function refuse(name: string, event: string, when = "true"): string {
  return `CREATE TRIGGER ${name} BEFORE ${event} WHEN ${when}
    BEGIN SELECT raise(ABORT, '${name.replaceAll("_", " ")}'); END;`;
}

function permanent(table: string): string {
  return refuse(`${table}_cannot_be_deleted`, `DELETE ON ${table}`);
}

function appendOnly(table: string): string {
  return refuse(`${table}_cannot_be_changed`, `UPDATE ON ${table}`) + permanent(table);
}

const JOURNAL = `
CREATE TABLE mutations (
  mutation_id TEXT PRIMARY KEY,
  request TEXT NOT NULL,
  result TEXT NOT NULL
) STRICT, WITHOUT ROWID;
${appendOnly("mutations")}

CREATE TABLE audit (
  seq INTEGER PRIMARY KEY,
  at INTEGER NOT NULL,
  action TEXT NOT NULL,
  actor TEXT NOT NULL,
  mutation_id TEXT NOT NULL,
  subject TEXT,
  credential_id TEXT,
  key_id TEXT,
  detail TEXT
) STRICT;
CREATE INDEX audit_by_time ON audit (at);
CREATE INDEX audit_by_action ON audit (action);
CREATE INDEX audit_by_subject ON audit (subject) WHERE subject IS NOT NULL;
CREATE INDEX audit_by_credential ON audit (credential_id) WHERE credential_id IS NOT NULL;
CREATE INDEX audit_by_key ON audit (key_id) WHERE key_id IS NOT NULL;
${appendOnly("audit")}`;

const KEYS = `
CREATE TABLE key_reservations (key_id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
${appendOnly("key_reservations")}

CREATE TABLE keys (
  key_id TEXT PRIMARY KEY,
  state TEXT NOT NULL,
  digest TEXT,
  backup_proof TEXT,
  generation INTEGER UNIQUE,
  created_at INTEGER NOT NULL,
  activated_at INTEGER,
  retired_at INTEGER,
  CHECK (state NOT IN ('staged', 'active', 'retired') OR (digest || backup_proof) IS NOT NULL),
  CHECK (state <> 'active' OR generation IS NOT NULL)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX one_active_key ON keys (state) WHERE state = 'active';
CREATE INDEX live_keys ON keys (key_id, state, digest) WHERE state <> 'destroyed';
${permanent("keys")}
${
  refuse(
    "keys_start_inactive",
    "INSERT ON keys",
    "NEW.state NOT IN ('recovery_required', 'staged')",
  )
}
${
  refuse(
    "keys_only_move_forward",
    "UPDATE ON keys",
    `
  NEW.key_id <> OLD.key_id OR NEW.digest IS NOT coalesce(OLD.digest, NEW.digest) OR NOT CASE NEW.state
    WHEN 'staged' THEN OLD.state = 'recovery_required'
    WHEN 'active' THEN OLD.state = 'staged' AND NEW.key_id IN (SELECT key_id FROM activations)
    WHEN 'retired' THEN OLD.state = 'staged'
      OR OLD.state = 'active' AND EXISTS (SELECT 1 FROM activations WHERE previous_key_id = OLD.key_id)
    WHEN 'destroying' THEN OLD.state IN ('recovery_required', 'staged', 'retired')
      AND NEW.key_id IN (SELECT key_id FROM destructions)
    WHEN 'destroyed' THEN OLD.state = 'destroying'
    ELSE false END`,
  )
}

CREATE TABLE activations (
  generation INTEGER PRIMARY KEY,
  key_id TEXT NOT NULL UNIQUE REFERENCES keys,
  previous_key_id TEXT UNIQUE REFERENCES keys,
  digest TEXT NOT NULL,
  backup_proof TEXT NOT NULL,
  at INTEGER NOT NULL
) STRICT;
${appendOnly("activations")}
${
  refuse(
    "activation_does_not_match_the_catalog",
    "INSERT ON activations",
    `
  NEW.generation <> 1 + (SELECT count(*) FROM activations)
  OR NEW.previous_key_id IS NOT (SELECT key_id FROM keys WHERE state = 'active')
  OR NOT EXISTS (SELECT 1 FROM keys WHERE key_id = NEW.key_id AND state = 'staged'
    AND digest = NEW.digest AND backup_proof = NEW.backup_proof)`,
  )
}
CREATE TRIGGER apply_activation AFTER INSERT ON activations BEGIN
  UPDATE keys SET state = 'retired', retired_at = NEW.at WHERE key_id = NEW.previous_key_id;
  UPDATE keys SET state = 'active', generation = NEW.generation, activated_at = NEW.at
    WHERE key_id = NEW.key_id;
END;

CREATE TABLE destructions (
  key_id TEXT PRIMARY KEY REFERENCES keys,
  terms TEXT NOT NULL,
  prepared_at INTEGER NOT NULL,
  completed_at INTEGER,
  proof TEXT,
  CHECK ((completed_at IS NULL) = (proof IS NULL))
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX one_open_destruction ON destructions (proof IS NULL) WHERE proof IS NULL;
${permanent("destructions")}
${
  refuse(
    "destructions_complete_once",
    "UPDATE ON destructions",
    `
  OLD.proof IS NOT NULL OR NEW.proof IS NULL
  OR (NEW.key_id, NEW.terms, NEW.prepared_at) <> (OLD.key_id, OLD.terms, OLD.prepared_at)`,
  )
}
CREATE TRIGGER apply_preparation AFTER INSERT ON destructions BEGIN
  UPDATE keys SET state = 'destroying' WHERE key_id = NEW.key_id;
END;
CREATE TRIGGER apply_completion AFTER UPDATE ON destructions BEGIN
  UPDATE keys SET state = 'destroyed' WHERE key_id = NEW.key_id;
END;`;

const IDENTITIES = `
CREATE TABLE identities (
  subject TEXT PRIMARY KEY,
  created_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
${appendOnly("identities")}

CREATE TABLE identity_changes (
  seq INTEGER PRIMARY KEY,
  subject TEXT NOT NULL REFERENCES identities,
  status TEXT NOT NULL CHECK (status IN ('active', 'disabled')),
  at INTEGER NOT NULL
) STRICT;
${appendOnly("identity_changes")}

-- Current state. It is small, so verification's look into it is nearly free.
CREATE TABLE disabled_identities (subject TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
CREATE TRIGGER apply_identity_change AFTER INSERT ON identity_changes BEGIN
  DELETE FROM disabled_identities WHERE subject = NEW.subject;
  INSERT INTO disabled_identities SELECT NEW.subject WHERE NEW.status = 'disabled';
END;`;

const CREDENTIALS = `
CREATE TABLE credential_versions (
  seq INTEGER PRIMARY KEY,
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
  UNIQUE (credential_id, version)
) STRICT;
CREATE INDEX versions_by_key ON credential_versions (key_id, created_at);
${appendOnly("credential_versions")}
${
  refuse(
    "new_secrets_use_the_active_key",
    "INSERT ON credential_versions",
    `
  NEW.state = 'active' AND NEW.scheme <> 'qinglong'
  AND (SELECT state FROM keys WHERE key_id = NEW.key_id) <> 'active'`,
  )
}

-- Current state: each credential's latest version, so that verification reads one row.
CREATE TABLE credentials (
  credential_id TEXT PRIMARY KEY,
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
  name TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX credentials_by_subject ON credentials (subject);
CREATE INDEX credentials_by_key ON credentials (key_id);
CREATE INDEX live_credentials ON credentials (key_id, expires_at) WHERE state = 'active';
${permanent("credentials")}
${
  refuse(
    "versions_follow_in_order_until_revoked",
    "UPDATE ON credentials",
    `
  OLD.state = 'revoked' OR NEW.version <= OLD.version OR NEW.subject <> OLD.subject
  OR NOT EXISTS (SELECT 1 FROM credential_versions
    WHERE credential_id = NEW.credential_id AND version = NEW.version)`,
  )
}
CREATE TRIGGER apply_version AFTER INSERT ON credential_versions BEGIN
  INSERT INTO credentials VALUES (
    NEW.credential_id, NEW.seq, NEW.version, NEW.state, NEW.scheme, NEW.subject, NEW.key_id,
    NEW.digest, NEW.scopes, NEW.rate, NEW.not_before, NEW.expires_at, NEW.created_at, NEW.name)
  ON CONFLICT DO UPDATE SET
    version = NEW.version, state = NEW.state, scheme = NEW.scheme, subject = NEW.subject,
    key_id = NEW.key_id, digest = NEW.digest, scopes = NEW.scopes, rate = NEW.rate,
    not_before = NEW.not_before, expires_at = NEW.expires_at, name = NEW.name;
END;

-- An imported key carries no ID, and is found by a prefix of its hash.
CREATE TABLE locators (
  locator TEXT PRIMARY KEY,
  credential_id TEXT NOT NULL REFERENCES credentials
) STRICT, WITHOUT ROWID;
${appendOnly("locators")}`;

const HANDOVERS = `
-- Current state; once compacted, the tombstone.
CREATE TABLE handovers (
  handover_id TEXT PRIMARY KEY,
  state TEXT NOT NULL DEFAULT 'committed',
  subject TEXT NOT NULL,
  credential_id TEXT NOT NULL UNIQUE REFERENCES credentials,
  key_id TEXT NOT NULL REFERENCES keys,
  predecessor_id TEXT REFERENCES credentials,
  predecessor_key_id TEXT REFERENCES keys,
  fingerprint TEXT NOT NULL,
  overlap INTEGER,
  created_at INTEGER NOT NULL,
  acknowledged_at INTEGER,
  closed_at INTEGER,
  compacted_at INTEGER CHECK (compacted_at IS NULL OR closed_at IS NOT NULL)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX one_open_rollover ON handovers (predecessor_id) WHERE closed_at IS NULL;
CREATE INDEX handovers_by_state ON handovers (state);
CREATE INDEX handovers_by_key ON handovers (key_id, acknowledged_at);
CREATE INDEX handovers_by_predecessor_key ON handovers (predecessor_key_id, acknowledged_at);
CREATE INDEX uncompacted_handovers ON handovers (closed_at) WHERE compacted_at IS NULL;
${permanent("handovers")}
${
  refuse(
    "handovers_keep_their_terms",
    `UPDATE OF handover_id, subject, credential_id, key_id, predecessor_id, predecessor_key_id,
    fingerprint, overlap, created_at ON handovers`,
  )
}
${
  refuse(
    "handovers_only_move_forward",
    "UPDATE OF state ON handovers",
    `NOT CASE NEW.state
    WHEN 'published' THEN OLD.state = 'committed'
    WHEN 'acknowledged' THEN OLD.state IN ('committed', 'published')
    WHEN 'completed' THEN OLD.state = 'acknowledged'
    WHEN 'aborted' THEN OLD.closed_at IS NULL
    ELSE false END`,
  )
}

CREATE TABLE handover_steps (
  handover_id TEXT NOT NULL REFERENCES handovers,
  state TEXT NOT NULL,
  at INTEGER NOT NULL,
  digest TEXT,
  PRIMARY KEY (handover_id, state)
) STRICT, WITHOUT ROWID;
${refuse("handover_steps_cannot_be_changed", "UPDATE ON handover_steps")}
${
  refuse(
    "handover_steps_go_only_by_compaction",
    "DELETE ON handover_steps",
    `
  (SELECT compacted_at FROM handovers WHERE handover_id = OLD.handover_id) IS NULL`,
  )
}
CREATE TRIGGER apply_step AFTER INSERT ON handover_steps WHEN NEW.state <> 'committed' BEGIN
  UPDATE handovers SET state = NEW.state,
    acknowledged_at = iif(NEW.state = 'acknowledged', NEW.at, acknowledged_at),
    closed_at = iif(NEW.state IN ('completed', 'aborted'), NEW.at, NULL)
  WHERE handover_id = NEW.handover_id;
END;
CREATE TRIGGER apply_compaction AFTER UPDATE OF compacted_at ON handovers BEGIN
  DELETE FROM handover_steps WHERE handover_id = NEW.handover_id;
END;`;

export const MIGRATIONS = [JOURNAL + KEYS + IDENTITIES + CREDENTIALS + HANDOVERS];
