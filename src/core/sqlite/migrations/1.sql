CREATE TABLE mutations (mutation_id TEXT PRIMARY KEY,
      request TEXT NOT NULL,
      result TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TRIGGER mutations_cannot_be_changed BEFORE UPDATE ON mutations WHEN true
      BEGIN SELECT raise(ABORT, 'mutations cannot be changed'); END;CREATE TRIGGER mutations_cannot_be_deleted BEFORE DELETE ON mutations WHEN true
      BEGIN SELECT raise(ABORT, 'mutations cannot be deleted'); END;
CREATE TABLE audit (seq INTEGER PRIMARY KEY,
      at INTEGER NOT NULL,
      action TEXT NOT NULL,
      actor TEXT NOT NULL,
      authentication_id TEXT,
      request_id TEXT,
      mutation_id TEXT NOT NULL,
      subject TEXT,
      credential_id TEXT,
      key_id TEXT,
      detail TEXT) STRICT;
CREATE INDEX audit_by_time ON audit (at, seq);
    CREATE INDEX audit_by_action ON audit (action, seq);
    CREATE INDEX audit_by_subject ON audit (subject, seq) WHERE subject IS NOT NULL;
    CREATE INDEX audit_by_credential ON audit (credential_id, seq) WHERE credential_id IS NOT NULL;
    CREATE INDEX audit_by_key ON audit (key_id, seq) WHERE key_id IS NOT NULL;
CREATE TRIGGER audit_cannot_be_changed BEFORE UPDATE ON audit WHEN true
      BEGIN SELECT raise(ABORT, 'audit cannot be changed'); END;CREATE TRIGGER audit_cannot_be_deleted BEFORE DELETE ON audit WHEN true
      BEGIN SELECT raise(ABORT, 'audit cannot be deleted'); END;
CREATE TABLE key_reservations (key_id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
CREATE TRIGGER key_reservations_cannot_be_changed BEFORE UPDATE ON key_reservations WHEN true
      BEGIN SELECT raise(ABORT, 'key reservations cannot be changed'); END;CREATE TRIGGER key_reservations_cannot_be_deleted BEFORE DELETE ON key_reservations WHEN true
      BEGIN SELECT raise(ABORT, 'key reservations cannot be deleted'); END;
CREATE TABLE keys (key_id TEXT PRIMARY KEY,
      state TEXT NOT NULL,
      digest TEXT,
      backup_proof TEXT,
      generation INTEGER UNIQUE,
      created_at INTEGER NOT NULL,
      activated_at INTEGER,
      retired_at INTEGER,
      CHECK (state NOT IN ('staged', 'active', 'retired') OR (digest || backup_proof) IS NOT NULL),
      CHECK (state <> 'active' OR generation IS NOT NULL)) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX one_active_key ON keys (state) WHERE state = 'active';
    CREATE INDEX live_keys ON keys (key_id, state, digest) WHERE state <> 'destroyed';
CREATE TRIGGER keys_cannot_be_deleted BEFORE DELETE ON keys WHEN true
      BEGIN SELECT raise(ABORT, 'keys cannot be deleted'); END;
CREATE TRIGGER keys_start_inactive BEFORE INSERT ON keys WHEN NEW.state NOT IN ('recovery_required', 'staged')
      BEGIN SELECT raise(ABORT, 'keys start inactive'); END;
CREATE TRIGGER keys_only_move_forward BEFORE UPDATE ON keys WHEN NEW.key_id <> OLD.key_id OR NEW.digest IS DISTINCT FROM coalesce(OLD.digest, NEW.digest)
      OR NOT CASE NEW.state
        WHEN 'staged' THEN OLD.state = 'recovery_required'
        WHEN 'active' THEN OLD.state = 'staged' AND NEW.key_id IN (SELECT key_id FROM activations)
        WHEN 'retired' THEN OLD.state = 'staged' OR OLD.state = 'active'
          AND EXISTS (SELECT 1 FROM activations WHERE previous_key_id = OLD.key_id)
        WHEN 'destroying' THEN OLD.state IN ('recovery_required', 'staged', 'retired')
          AND NEW.key_id IN (SELECT key_id FROM destructions)
        WHEN 'destroyed' THEN OLD.state = 'destroying'
          AND NEW.key_id IN (SELECT key_id FROM destructions WHERE proof IS NOT NULL)
        ELSE false END
      BEGIN SELECT raise(ABORT, 'keys only move forward'); END;
CREATE TABLE activations (generation INTEGER PRIMARY KEY,
      key_id TEXT NOT NULL UNIQUE REFERENCES keys,
      previous_key_id TEXT UNIQUE REFERENCES keys,
      digest TEXT NOT NULL,
      backup_proof TEXT NOT NULL,
      at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TRIGGER activations_cannot_be_changed BEFORE UPDATE ON activations WHEN true
      BEGIN SELECT raise(ABORT, 'activations cannot be changed'); END;CREATE TRIGGER activations_cannot_be_deleted BEFORE DELETE ON activations WHEN true
      BEGIN SELECT raise(ABORT, 'activations cannot be deleted'); END;
CREATE TRIGGER activation_does_not_match_the_catalog BEFORE INSERT ON activations WHEN NEW.generation <> 1 + (SELECT count(*) FROM activations)
      OR NEW.previous_key_id IS DISTINCT FROM (SELECT key_id FROM keys WHERE state = 'active')
      OR NOT EXISTS (SELECT 1 FROM keys WHERE key_id = NEW.key_id AND state = 'staged'
        AND digest = NEW.digest AND backup_proof = NEW.backup_proof)
      BEGIN SELECT raise(ABORT, 'activation does not match the catalog'); END;
CREATE TRIGGER apply_activation AFTER INSERT ON activations BEGIN UPDATE keys SET state = 'retired', retired_at = NEW.at WHERE key_id = NEW.previous_key_id;
      UPDATE keys SET state = 'active', generation = NEW.generation, activated_at = NEW.at
        WHERE key_id = NEW.key_id; END;
CREATE TABLE destructions (key_id TEXT PRIMARY KEY REFERENCES keys,
      terms TEXT NOT NULL,
      prepared_at INTEGER NOT NULL,
      completed_at INTEGER,
      proof TEXT,
      CHECK ((completed_at IS NULL) = (proof IS NULL))) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX one_open_destruction ON destructions ((proof IS NULL)) WHERE proof IS NULL;
CREATE TRIGGER destructions_cannot_be_deleted BEFORE DELETE ON destructions WHEN true
      BEGIN SELECT raise(ABORT, 'destructions cannot be deleted'); END;
CREATE TRIGGER destructions_complete_once BEFORE UPDATE ON destructions WHEN OLD.proof IS NOT NULL OR NEW.proof IS NULL
      OR (NEW.key_id, NEW.terms, NEW.prepared_at) <> (OLD.key_id, OLD.terms, OLD.prepared_at)
      BEGIN SELECT raise(ABORT, 'destructions complete once'); END;
CREATE TRIGGER apply_preparation AFTER INSERT ON destructions BEGIN UPDATE keys SET state = 'destroying' WHERE key_id = NEW.key_id; END;
CREATE TRIGGER apply_completion AFTER UPDATE ON destructions BEGIN UPDATE keys SET state = 'destroyed' WHERE key_id = NEW.key_id; END;
CREATE TABLE identities (subject TEXT PRIMARY KEY, created_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TRIGGER identities_cannot_be_changed BEFORE UPDATE ON identities WHEN true
      BEGIN SELECT raise(ABORT, 'identities cannot be changed'); END;CREATE TRIGGER identities_cannot_be_deleted BEFORE DELETE ON identities WHEN true
      BEGIN SELECT raise(ABORT, 'identities cannot be deleted'); END;
CREATE TABLE identity_changes (seq INTEGER PRIMARY KEY,
      subject TEXT NOT NULL REFERENCES identities,
      status TEXT NOT NULL CHECK (status IN ('active', 'disabled')),
      at INTEGER NOT NULL) STRICT;
CREATE TRIGGER identity_changes_cannot_be_changed BEFORE UPDATE ON identity_changes WHEN true
      BEGIN SELECT raise(ABORT, 'identity changes cannot be changed'); END;CREATE TRIGGER identity_changes_cannot_be_deleted BEFORE DELETE ON identity_changes WHEN true
      BEGIN SELECT raise(ABORT, 'identity changes cannot be deleted'); END;
CREATE TABLE disabled_identities (subject TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
CREATE TRIGGER apply_identity_change AFTER INSERT ON identity_changes BEGIN DELETE FROM disabled_identities WHERE subject = NEW.subject;
      INSERT INTO disabled_identities SELECT NEW.subject WHERE NEW.status = 'disabled'; END;
CREATE TABLE credential_versions (seq INTEGER PRIMARY KEY,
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
      UNIQUE (credential_id, version)) STRICT;
CREATE INDEX versions_by_key ON credential_versions (key_id, created_at);
CREATE TRIGGER credential_versions_cannot_be_changed BEFORE UPDATE ON credential_versions WHEN true
      BEGIN SELECT raise(ABORT, 'credential versions cannot be changed'); END;CREATE TRIGGER credential_versions_cannot_be_deleted BEFORE DELETE ON credential_versions WHEN true
      BEGIN SELECT raise(ABORT, 'credential versions cannot be deleted'); END;
CREATE TRIGGER new_secrets_use_the_active_key BEFORE INSERT ON credential_versions WHEN NEW.state = 'active' AND NEW.scheme <> 'qinglong'
      AND (SELECT state FROM keys WHERE key_id = NEW.key_id) <> 'active'
      BEGIN SELECT raise(ABORT, 'new secrets use the active key'); END;
CREATE TABLE credentials (credential_id TEXT PRIMARY KEY,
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
      name TEXT) STRICT, WITHOUT ROWID;
CREATE INDEX credentials_by_subject ON credentials (subject, credential_id);
    CREATE INDEX credentials_by_key ON credentials (key_id, credential_id);
    CREATE INDEX live_credentials ON credentials (key_id, expires_at, credential_id)
      WHERE state = 'active';
    CREATE INDEX revoked_credentials ON credentials (credential_id) WHERE state = 'revoked';
CREATE TRIGGER credentials_cannot_be_deleted BEFORE DELETE ON credentials WHEN true
      BEGIN SELECT raise(ABORT, 'credentials cannot be deleted'); END;
CREATE TRIGGER versions_follow_in_order_until_revoked BEFORE UPDATE ON credentials WHEN OLD.state = 'revoked' OR NEW.version <= OLD.version OR NEW.subject <> OLD.subject
      OR NOT EXISTS (SELECT 1 FROM credential_versions
        WHERE credential_id = NEW.credential_id AND version = NEW.version)
      BEGIN SELECT raise(ABORT, 'versions follow in order until revoked'); END;
CREATE TRIGGER apply_version AFTER INSERT ON credential_versions BEGIN INSERT INTO credentials VALUES (
        NEW.credential_id, NEW.seq, NEW.version, NEW.state, NEW.scheme, NEW.subject, NEW.key_id,
        NEW.digest, NEW.scopes, NEW.rate, NEW.not_before, NEW.expires_at, NEW.created_at, NEW.name)
      ON CONFLICT (credential_id) DO UPDATE SET
        version = NEW.version, state = NEW.state, scheme = NEW.scheme, subject = NEW.subject,
        key_id = NEW.key_id, digest = NEW.digest, scopes = NEW.scopes, rate = NEW.rate,
        not_before = NEW.not_before, expires_at = NEW.expires_at, name = NEW.name; END;
CREATE TABLE locators (locator TEXT PRIMARY KEY, credential_id TEXT NOT NULL REFERENCES credentials) STRICT, WITHOUT ROWID;
CREATE TRIGGER locators_cannot_be_changed BEFORE UPDATE ON locators WHEN true
      BEGIN SELECT raise(ABORT, 'locators cannot be changed'); END;CREATE TRIGGER locators_cannot_be_deleted BEFORE DELETE ON locators WHEN true
      BEGIN SELECT raise(ABORT, 'locators cannot be deleted'); END;
CREATE TABLE handovers (handover_id TEXT PRIMARY KEY,
      state TEXT NOT NULL DEFAULT 'committed',
      courier TEXT NOT NULL,
      subject TEXT NOT NULL,
      credential_id TEXT NOT NULL UNIQUE REFERENCES credentials,
      key_id TEXT NOT NULL REFERENCES keys,
      predecessor_id TEXT REFERENCES credentials,
      predecessor_key_id TEXT REFERENCES keys,
      fingerprint TEXT NOT NULL,
      overlap INTEGER,
      created_at INTEGER NOT NULL,
      acknowledged_at INTEGER,
      recalled_at INTEGER,
      closed_at INTEGER,
      compacted_at INTEGER CHECK (compacted_at IS NULL OR closed_at IS NOT NULL)) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX one_open_rollover ON handovers (predecessor_id) WHERE closed_at IS NULL;
    CREATE INDEX handovers_by_state ON handovers (state, handover_id);
    CREATE INDEX handovers_by_key ON handovers (key_id, acknowledged_at);
    CREATE INDEX handovers_by_predecessor_key ON handovers (predecessor_key_id, acknowledged_at);
    CREATE INDEX uncompacted_handovers ON handovers (closed_at) WHERE compacted_at IS NULL;
CREATE TRIGGER handovers_cannot_be_deleted BEFORE DELETE ON handovers WHEN true
      BEGIN SELECT raise(ABORT, 'handovers cannot be deleted'); END;
CREATE TRIGGER handovers_keep_their_terms BEFORE UPDATE OF handover_id, courier, subject, credential_id, key_id, predecessor_id,
      predecessor_key_id, fingerprint, overlap, created_at ON handovers WHEN true
      BEGIN SELECT raise(ABORT, 'handovers keep their terms'); END;
CREATE TRIGGER handovers_only_move_forward BEFORE UPDATE OF state ON handovers WHEN NOT CASE NEW.state
        WHEN 'published' THEN OLD.state = 'committed'
        WHEN 'acknowledged' THEN OLD.state IN ('committed', 'published')
        WHEN 'recalled' THEN OLD.state IN ('committed', 'published', 'acknowledged')
        WHEN 'completed' THEN OLD.state = 'acknowledged'
        WHEN 'aborted' THEN OLD.closed_at IS NULL
        ELSE false END
      BEGIN SELECT raise(ABORT, 'handovers only move forward'); END;
CREATE TABLE discarded_stages (handover_id TEXT PRIMARY KEY, at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TRIGGER discarded_stages_cannot_be_changed BEFORE UPDATE ON discarded_stages WHEN true
      BEGIN SELECT raise(ABORT, 'discarded stages cannot be changed'); END;CREATE TRIGGER discarded_stages_cannot_be_deleted BEFORE DELETE ON discarded_stages WHEN true
      BEGIN SELECT raise(ABORT, 'discarded stages cannot be deleted'); END;
CREATE TRIGGER discarded_stages_cannot_be_committed BEFORE INSERT ON handovers WHEN EXISTS (SELECT 1 FROM discarded_stages WHERE handover_id = NEW.handover_id)
      BEGIN SELECT raise(ABORT, 'discarded stages cannot be committed'); END;
CREATE TRIGGER committed_stages_cannot_be_discarded BEFORE INSERT ON discarded_stages WHEN EXISTS (SELECT 1 FROM handovers WHERE handover_id = NEW.handover_id)
      BEGIN SELECT raise(ABORT, 'committed stages cannot be discarded'); END;
CREATE TABLE handover_steps (handover_id TEXT NOT NULL REFERENCES handovers,
      state TEXT NOT NULL,
      at INTEGER NOT NULL,
      digest TEXT,
      PRIMARY KEY (handover_id, state)) STRICT, WITHOUT ROWID;
CREATE TRIGGER handover_steps_cannot_be_changed BEFORE UPDATE ON handover_steps WHEN true
      BEGIN SELECT raise(ABORT, 'handover steps cannot be changed'); END;
CREATE TRIGGER handover_steps_go_only_by_compaction BEFORE DELETE ON handover_steps WHEN (SELECT compacted_at FROM handovers WHERE handover_id = OLD.handover_id) IS NULL
      BEGIN SELECT raise(ABORT, 'handover steps go only by compaction'); END;
CREATE TRIGGER apply_step AFTER INSERT ON handover_steps BEGIN UPDATE handovers SET state = NEW.state,
        acknowledged_at = CASE NEW.state WHEN 'acknowledged' THEN NEW.at ELSE acknowledged_at END,
        recalled_at = CASE NEW.state WHEN 'recalled' THEN NEW.at ELSE recalled_at END,
        closed_at = CASE WHEN NEW.state IN ('completed', 'aborted') THEN NEW.at END
      WHERE handover_id = NEW.handover_id AND NEW.state <> 'committed'; END;
CREATE TRIGGER apply_compaction AFTER UPDATE OF compacted_at ON handovers BEGIN DELETE FROM handover_steps WHERE handover_id = NEW.handover_id; END;