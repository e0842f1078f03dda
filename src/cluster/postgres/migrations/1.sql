
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN RAISE '%', replace(TG_NAME, '_', ' '); END $$;
CREATE FUNCTION now_ms() RETURNS bigint LANGUAGE sql
  AS $$ SELECT CAST(floor(1000 * date_part('epoch', clock_timestamp())) AS bigint) $$;
CREATE TABLE mutations (mutation_id text COLLATE "C" PRIMARY KEY,
      request text COLLATE "C" NOT NULL,
      result text COLLATE "C" NOT NULL);
CREATE TRIGGER mutations_cannot_be_changed BEFORE UPDATE ON mutations EXECUTE FUNCTION refuse();CREATE TRIGGER mutations_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON mutations EXECUTE FUNCTION refuse();
CREATE TABLE audit (seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
      at bigint NOT NULL,
      action text COLLATE "C" NOT NULL,
      actor text COLLATE "C" NOT NULL,
      authentication_id text COLLATE "C",
      request_id text COLLATE "C",
      mutation_id text COLLATE "C" NOT NULL,
      subject text COLLATE "C",
      credential_id text COLLATE "C",
      key_id text COLLATE "C",
      detail text COLLATE "C");
CREATE INDEX audit_by_time ON audit (at, seq);
    CREATE INDEX audit_by_action ON audit (action, seq);
    CREATE INDEX audit_by_subject ON audit (subject, seq) WHERE subject IS NOT NULL;
    CREATE INDEX audit_by_credential ON audit (credential_id, seq) WHERE credential_id IS NOT NULL;
    CREATE INDEX audit_by_key ON audit (key_id, seq) WHERE key_id IS NOT NULL;
CREATE TRIGGER audit_cannot_be_changed BEFORE UPDATE ON audit EXECUTE FUNCTION refuse();CREATE TRIGGER audit_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON audit EXECUTE FUNCTION refuse();
CREATE TABLE key_reservations (key_id text COLLATE "C" PRIMARY KEY);
CREATE TRIGGER key_reservations_cannot_be_changed BEFORE UPDATE ON key_reservations EXECUTE FUNCTION refuse();CREATE TRIGGER key_reservations_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON key_reservations EXECUTE FUNCTION refuse();
CREATE TABLE keys (key_id text COLLATE "C" PRIMARY KEY,
      state text COLLATE "C" NOT NULL,
      digest text COLLATE "C",
      backup_proof text COLLATE "C",
      generation bigint UNIQUE,
      created_at bigint NOT NULL,
      activated_at bigint,
      retired_at bigint,
      CHECK (state NOT IN ('staged', 'active', 'retired') OR (digest || backup_proof) IS NOT NULL),
      CHECK (state <> 'active' OR generation IS NOT NULL));
CREATE UNIQUE INDEX one_active_key ON keys (state) WHERE state = 'active';
    CREATE INDEX live_keys ON keys (key_id, state, digest) WHERE state <> 'destroyed';
CREATE TRIGGER keys_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON keys EXECUTE FUNCTION refuse();
CREATE FUNCTION keys_start_inactive() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NEW.state NOT IN ('recovery_required', 'staged')) THEN RAISE 'keys start inactive'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER keys_start_inactive BEFORE INSERT ON keys FOR EACH ROW EXECUTE FUNCTION keys_start_inactive();
CREATE FUNCTION keys_only_move_forward() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NEW.key_id <> OLD.key_id OR NEW.digest IS DISTINCT FROM coalesce(OLD.digest, NEW.digest)
      OR NOT CASE NEW.state
        WHEN 'staged' THEN OLD.state = 'recovery_required'
        WHEN 'active' THEN OLD.state = 'staged' AND NEW.key_id IN (SELECT key_id FROM activations)
        WHEN 'retired' THEN OLD.state = 'staged' OR OLD.state = 'active'
          AND EXISTS (SELECT 1 FROM activations WHERE previous_key_id = OLD.key_id)
        WHEN 'destroying' THEN OLD.state IN ('recovery_required', 'staged', 'retired')
          AND NEW.key_id IN (SELECT key_id FROM destructions)
        WHEN 'destroyed' THEN OLD.state = 'destroying'
          AND NEW.key_id IN (SELECT key_id FROM destructions WHERE proof IS NOT NULL)
        ELSE false END) THEN RAISE 'keys only move forward'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER keys_only_move_forward BEFORE UPDATE ON keys FOR EACH ROW EXECUTE FUNCTION keys_only_move_forward();
CREATE TABLE activations (generation bigint PRIMARY KEY,
      key_id text COLLATE "C" NOT NULL UNIQUE REFERENCES keys,
      previous_key_id text COLLATE "C" UNIQUE REFERENCES keys,
      digest text COLLATE "C" NOT NULL,
      backup_proof text COLLATE "C" NOT NULL,
      at bigint NOT NULL);
CREATE TRIGGER activations_cannot_be_changed BEFORE UPDATE ON activations EXECUTE FUNCTION refuse();CREATE TRIGGER activations_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON activations EXECUTE FUNCTION refuse();
CREATE FUNCTION activation_does_not_match_the_catalog() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NEW.generation <> 1 + (SELECT count(*) FROM activations)
      OR NEW.previous_key_id IS DISTINCT FROM (SELECT key_id FROM keys WHERE state = 'active')
      OR NOT EXISTS (SELECT 1 FROM keys WHERE key_id = NEW.key_id AND state = 'staged'
        AND digest = NEW.digest AND backup_proof = NEW.backup_proof)) THEN RAISE 'activation does not match the catalog'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER activation_does_not_match_the_catalog BEFORE INSERT ON activations FOR EACH ROW EXECUTE FUNCTION activation_does_not_match_the_catalog();
CREATE FUNCTION apply_activation() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN UPDATE keys SET state = 'retired', retired_at = NEW.at WHERE key_id = NEW.previous_key_id;
      UPDATE keys SET state = 'active', generation = NEW.generation, activated_at = NEW.at
        WHERE key_id = NEW.key_id; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER apply_activation AFTER INSERT ON activations FOR EACH ROW EXECUTE FUNCTION apply_activation();
CREATE TABLE destructions (key_id text COLLATE "C" PRIMARY KEY REFERENCES keys,
      terms text COLLATE "C" NOT NULL,
      prepared_at bigint NOT NULL,
      completed_at bigint,
      proof text COLLATE "C",
      CHECK ((completed_at IS NULL) = (proof IS NULL)));
CREATE UNIQUE INDEX one_open_destruction ON destructions ((proof IS NULL)) WHERE proof IS NULL;
CREATE TRIGGER destructions_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON destructions EXECUTE FUNCTION refuse();
CREATE FUNCTION destructions_complete_once() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (OLD.proof IS NOT NULL OR NEW.proof IS NULL
      OR (NEW.key_id, NEW.terms, NEW.prepared_at) <> (OLD.key_id, OLD.terms, OLD.prepared_at)) THEN RAISE 'destructions complete once'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER destructions_complete_once BEFORE UPDATE ON destructions FOR EACH ROW EXECUTE FUNCTION destructions_complete_once();
CREATE FUNCTION apply_preparation() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN UPDATE keys SET state = 'destroying' WHERE key_id = NEW.key_id; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER apply_preparation AFTER INSERT ON destructions FOR EACH ROW EXECUTE FUNCTION apply_preparation();
CREATE FUNCTION apply_completion() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN UPDATE keys SET state = 'destroyed' WHERE key_id = NEW.key_id; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER apply_completion AFTER UPDATE ON destructions FOR EACH ROW EXECUTE FUNCTION apply_completion();
CREATE TABLE identities (subject text COLLATE "C" PRIMARY KEY, created_at bigint NOT NULL);
CREATE TRIGGER identities_cannot_be_changed BEFORE UPDATE ON identities EXECUTE FUNCTION refuse();CREATE TRIGGER identities_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON identities EXECUTE FUNCTION refuse();
CREATE TABLE identity_changes (seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
      subject text COLLATE "C" NOT NULL REFERENCES identities,
      status text COLLATE "C" NOT NULL CHECK (status IN ('active', 'disabled')),
      at bigint NOT NULL);
CREATE TRIGGER identity_changes_cannot_be_changed BEFORE UPDATE ON identity_changes EXECUTE FUNCTION refuse();CREATE TRIGGER identity_changes_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON identity_changes EXECUTE FUNCTION refuse();
CREATE TABLE disabled_identities (subject text COLLATE "C" PRIMARY KEY);
CREATE FUNCTION apply_identity_change() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN DELETE FROM disabled_identities WHERE subject = NEW.subject;
      INSERT INTO disabled_identities SELECT NEW.subject WHERE NEW.status = 'disabled'; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER apply_identity_change AFTER INSERT ON identity_changes FOR EACH ROW EXECUTE FUNCTION apply_identity_change();
CREATE TABLE credential_versions (seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
      credential_id text COLLATE "C" NOT NULL,
      version bigint NOT NULL,
      state text COLLATE "C" NOT NULL CHECK (state IN ('active', 'revoked')),
      scheme text COLLATE "C" NOT NULL CHECK (scheme = 'native' OR scheme = 'imported' OR scheme = 'qinglong'),
      subject text COLLATE "C" NOT NULL REFERENCES identities,
      key_id text COLLATE "C" NOT NULL REFERENCES keys,
      digest text COLLATE "C" NOT NULL,
      scopes text COLLATE "C" NOT NULL,
      name text COLLATE "C",
      rate text COLLATE "C",
      not_before bigint NOT NULL,
      expires_at bigint NOT NULL,
      created_at bigint NOT NULL,
      UNIQUE (credential_id, version));
CREATE INDEX versions_by_key ON credential_versions (key_id, created_at);
CREATE TRIGGER credential_versions_cannot_be_changed BEFORE UPDATE ON credential_versions EXECUTE FUNCTION refuse();CREATE TRIGGER credential_versions_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON credential_versions EXECUTE FUNCTION refuse();
CREATE FUNCTION new_secrets_use_the_active_key() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NEW.state = 'active' AND NEW.scheme <> 'qinglong'
      AND (SELECT state FROM keys WHERE key_id = NEW.key_id) <> 'active') THEN RAISE 'new secrets use the active key'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER new_secrets_use_the_active_key BEFORE INSERT ON credential_versions FOR EACH ROW EXECUTE FUNCTION new_secrets_use_the_active_key();
CREATE TABLE credentials (credential_id text COLLATE "C" PRIMARY KEY,
      slot bigint NOT NULL,
      version bigint NOT NULL,
      state text COLLATE "C" NOT NULL,
      scheme text COLLATE "C" NOT NULL,
      subject text COLLATE "C" NOT NULL,
      key_id text COLLATE "C" NOT NULL,
      digest text COLLATE "C" NOT NULL,
      scopes text COLLATE "C" NOT NULL,
      rate text COLLATE "C",
      not_before bigint NOT NULL,
      expires_at bigint NOT NULL,
      created_at bigint NOT NULL,
      name text COLLATE "C");
CREATE INDEX credentials_by_subject ON credentials (subject, credential_id);
    CREATE INDEX credentials_by_key ON credentials (key_id, credential_id);
    CREATE INDEX live_credentials ON credentials (key_id, expires_at, credential_id)
      WHERE state = 'active';
    CREATE INDEX revoked_credentials ON credentials (credential_id) WHERE state = 'revoked';
CREATE TRIGGER credentials_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON credentials EXECUTE FUNCTION refuse();
CREATE FUNCTION versions_follow_in_order_until_revoked() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (OLD.state = 'revoked' OR NEW.version <= OLD.version OR NEW.subject <> OLD.subject
      OR NOT EXISTS (SELECT 1 FROM credential_versions
        WHERE credential_id = NEW.credential_id AND version = NEW.version)) THEN RAISE 'versions follow in order until revoked'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER versions_follow_in_order_until_revoked BEFORE UPDATE ON credentials FOR EACH ROW EXECUTE FUNCTION versions_follow_in_order_until_revoked();
CREATE FUNCTION apply_version() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN INSERT INTO credentials VALUES (
        NEW.credential_id, NEW.seq, NEW.version, NEW.state, NEW.scheme, NEW.subject, NEW.key_id,
        NEW.digest, NEW.scopes, NEW.rate, NEW.not_before, NEW.expires_at, NEW.created_at, NEW.name)
      ON CONFLICT (credential_id) DO UPDATE SET
        version = NEW.version, state = NEW.state, scheme = NEW.scheme, subject = NEW.subject,
        key_id = NEW.key_id, digest = NEW.digest, scopes = NEW.scopes, rate = NEW.rate,
        not_before = NEW.not_before, expires_at = NEW.expires_at, name = NEW.name; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER apply_version AFTER INSERT ON credential_versions FOR EACH ROW EXECUTE FUNCTION apply_version();
CREATE TABLE locators (locator text COLLATE "C" PRIMARY KEY, credential_id text COLLATE "C" NOT NULL REFERENCES credentials);
CREATE TRIGGER locators_cannot_be_changed BEFORE UPDATE ON locators EXECUTE FUNCTION refuse();CREATE TRIGGER locators_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON locators EXECUTE FUNCTION refuse();
CREATE TABLE handovers (handover_id text COLLATE "C" PRIMARY KEY,
      state text COLLATE "C" NOT NULL DEFAULT 'committed',
      courier text COLLATE "C" NOT NULL,
      subject text COLLATE "C" NOT NULL,
      credential_id text COLLATE "C" NOT NULL UNIQUE REFERENCES credentials,
      key_id text COLLATE "C" NOT NULL REFERENCES keys,
      predecessor_id text COLLATE "C" REFERENCES credentials,
      predecessor_key_id text COLLATE "C" REFERENCES keys,
      fingerprint text COLLATE "C" NOT NULL,
      overlap bigint,
      created_at bigint NOT NULL,
      acknowledged_at bigint,
      recalled_at bigint,
      closed_at bigint,
      compacted_at bigint CHECK (compacted_at IS NULL OR closed_at IS NOT NULL));
CREATE UNIQUE INDEX one_open_rollover ON handovers (predecessor_id) WHERE closed_at IS NULL;
    CREATE INDEX handovers_by_state ON handovers (state, handover_id);
    CREATE INDEX handovers_by_key ON handovers (key_id, acknowledged_at);
    CREATE INDEX handovers_by_predecessor_key ON handovers (predecessor_key_id, acknowledged_at);
    CREATE INDEX uncompacted_handovers ON handovers (closed_at) WHERE compacted_at IS NULL;
CREATE TRIGGER handovers_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON handovers EXECUTE FUNCTION refuse();
CREATE TRIGGER handovers_keep_their_terms BEFORE UPDATE OF handover_id, courier, subject, credential_id, key_id, predecessor_id,
      predecessor_key_id, fingerprint, overlap, created_at ON handovers EXECUTE FUNCTION refuse();
CREATE FUNCTION handovers_only_move_forward() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NOT CASE NEW.state
        WHEN 'published' THEN OLD.state = 'committed'
        WHEN 'acknowledged' THEN OLD.state IN ('committed', 'published')
        WHEN 'recalled' THEN OLD.state IN ('committed', 'published', 'acknowledged')
        WHEN 'completed' THEN OLD.state = 'acknowledged'
        WHEN 'aborted' THEN OLD.closed_at IS NULL
        ELSE false END) THEN RAISE 'handovers only move forward'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER handovers_only_move_forward BEFORE UPDATE OF state ON handovers FOR EACH ROW EXECUTE FUNCTION handovers_only_move_forward();
CREATE TABLE discarded_stages (handover_id text COLLATE "C" PRIMARY KEY, at bigint NOT NULL);
CREATE TRIGGER discarded_stages_cannot_be_changed BEFORE UPDATE ON discarded_stages EXECUTE FUNCTION refuse();CREATE TRIGGER discarded_stages_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON discarded_stages EXECUTE FUNCTION refuse();
CREATE FUNCTION discarded_stages_cannot_be_committed() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (EXISTS (SELECT 1 FROM discarded_stages WHERE handover_id = NEW.handover_id)) THEN RAISE 'discarded stages cannot be committed'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER discarded_stages_cannot_be_committed BEFORE INSERT ON handovers FOR EACH ROW EXECUTE FUNCTION discarded_stages_cannot_be_committed();
CREATE FUNCTION committed_stages_cannot_be_discarded() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (EXISTS (SELECT 1 FROM handovers WHERE handover_id = NEW.handover_id)) THEN RAISE 'committed stages cannot be discarded'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER committed_stages_cannot_be_discarded BEFORE INSERT ON discarded_stages FOR EACH ROW EXECUTE FUNCTION committed_stages_cannot_be_discarded();
CREATE TABLE handover_steps (handover_id text COLLATE "C" NOT NULL REFERENCES handovers,
      state text COLLATE "C" NOT NULL,
      at bigint NOT NULL,
      digest text COLLATE "C",
      PRIMARY KEY (handover_id, state));
CREATE TRIGGER handover_steps_cannot_be_changed BEFORE UPDATE ON handover_steps EXECUTE FUNCTION refuse();
CREATE FUNCTION handover_steps_go_only_by_compaction() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF ((SELECT compacted_at FROM handovers WHERE handover_id = OLD.handover_id) IS NULL) THEN RAISE 'handover steps go only by compaction'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER handover_steps_go_only_by_compaction BEFORE DELETE ON handover_steps FOR EACH ROW EXECUTE FUNCTION handover_steps_go_only_by_compaction();
CREATE FUNCTION apply_step() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN UPDATE handovers SET state = NEW.state,
        acknowledged_at = CASE NEW.state WHEN 'acknowledged' THEN NEW.at ELSE acknowledged_at END,
        recalled_at = CASE NEW.state WHEN 'recalled' THEN NEW.at ELSE recalled_at END,
        closed_at = CASE WHEN NEW.state IN ('completed', 'aborted') THEN NEW.at END
      WHERE handover_id = NEW.handover_id AND NEW.state <> 'committed'; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER apply_step AFTER INSERT ON handover_steps FOR EACH ROW EXECUTE FUNCTION apply_step();
CREATE FUNCTION apply_compaction() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN DELETE FROM handover_steps WHERE handover_id = NEW.handover_id; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER apply_compaction AFTER UPDATE OF compacted_at ON handovers FOR EACH ROW EXECUTE FUNCTION apply_compaction();
CREATE TABLE turn (replays bigint NOT NULL);
INSERT INTO turn VALUES (0);
ALTER TABLE mutations ADD attempt text;
CREATE TABLE clock (mark bigint);
INSERT INTO clock VALUES (NULL);
CREATE FUNCTION move_mark() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN UPDATE clock SET mark = latest FROM (SELECT max(at) AS latest FROM added) event
      WHERE abs(latest - coalesce(mark, 0)) > 60000 AND latest - now_ms() BETWEEN -86400000 AND 60000; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER move_mark AFTER INSERT ON audit REFERENCING NEW TABLE AS added EXECUTE FUNCTION move_mark();
CREATE TABLE last_used (slot bigint PRIMARY KEY, at bigint NOT NULL);
CREATE TABLE gates (gate_id text COLLATE "C" PRIMARY KEY,
    name text COLLATE "C" NOT NULL,
    key_ids text COLLATE "C" NOT NULL,
    seen_at bigint NOT NULL);
CREATE FUNCTION snapshot(locators text[], OUT standby boolean, OUT format bigint, OUT now bigint,
    OUT mark bigint, OUT live_keys text, OUT found_rows text)
  LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = peppermill, pg_temp
  SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
  SET lock_timeout = '2s'
  AS $$ BEGIN
    SELECT pg_is_in_recovery(), (SELECT max(version) FROM migrations), now_ms(),
      (SELECT clock.mark FROM clock),
      (SELECT string_agg(concat_ws('	', key_id, state, coalesce(digest, '')), '	') FROM keys WHERE state <> 'destroyed'),
      (SELECT string_agg(concat_ws('	', wanted.place - 1, c.credential_id, c.slot, c.version, c.state, c.scheme, c.subject,
  c.key_id, c.digest, c.scopes, coalesce(c.rate, ''), c.not_before, c.expires_at, c.created_at,
  coalesce((SELECT 1 FROM disabled_identities d WHERE d.subject = c.subject), 0)), '	')
        FROM unnest(locators) WITH ORDINALITY wanted(value, place)
        JOIN credentials c ON c.credential_id = CASE WHEN starts_with(wanted.value, '#')
          THEN (SELECT credential_id FROM locators l WHERE l.locator = wanted.value)
          ELSE wanted.value END)
    INTO standby, format, now, mark, live_keys, found_rows;
  END $$;
CREATE FUNCTION acquire_stage_to_commit() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN PERFORM pg_advisory_xact_lock(hashtextextended(NEW.handover_id, 0)); RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER acquire_stage_to_commit BEFORE INSERT ON handovers FOR EACH ROW EXECUTE FUNCTION acquire_stage_to_commit();
CREATE FUNCTION acquire_stage_to_discard() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN PERFORM pg_advisory_xact_lock(hashtextextended(NEW.handover_id, 0)); RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER acquire_stage_to_discard BEFORE INSERT ON discarded_stages FOR EACH ROW EXECUTE FUNCTION acquire_stage_to_discard();
CREATE TABLE deliveries (handover_id text COLLATE "C" PRIMARY KEY REFERENCES handovers,
    subject text COLLATE "C" NOT NULL,
    place text COLLATE "C" NOT NULL,
    generation bigint NOT NULL,
    target text COLLATE "C" NOT NULL,
    UNIQUE (subject, generation),
    UNIQUE (place, generation));
CREATE TRIGGER deliveries_cannot_be_changed BEFORE UPDATE ON deliveries EXECUTE FUNCTION refuse();CREATE TRIGGER deliveries_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON deliveries EXECUTE FUNCTION refuse();
CREATE TABLE worker_sessions (credential_id text COLLATE "C" PRIMARY KEY REFERENCES credentials,
    session_id text COLLATE "C" NOT NULL,
    opened_at bigint NOT NULL);
CREATE FUNCTION open_session(credential text, verified bigint, session text, moment bigint)
  RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp AS $$
  DECLARE h handovers;
  BEGIN
    SELECT handovers.* INTO h FROM handovers JOIN deliveries USING (handover_id) WHERE credential_id = credential;
    IF h.state IN ('committed', 'published') THEN
      LOCK turn IN ROW EXCLUSIVE MODE; PERFORM pg_advisory_xact_lock_shared(1886218604);
      SELECT * INTO h FROM handovers WHERE handover_id = h.handover_id FOR UPDATE;
    END IF;
    IF h.state = 'recalled' THEN RETURN 'recalled'; END IF;
    PERFORM FROM credentials WHERE credential_id = credential AND version = verified AND state = 'active';
    IF NOT FOUND THEN RETURN 'revoked'; END IF;

    INSERT INTO worker_sessions VALUES (credential, session, moment)
    ON CONFLICT (credential_id) DO UPDATE SET session_id = session, opened_at = moment;
    IF h.state IS NULL OR h.state NOT IN ('committed', 'published') THEN RETURN 'opened'; END IF;
    -- A session may be lost, and an observation may not.
    SET LOCAL synchronous_commit = on;
    INSERT INTO handover_steps VALUES (h.handover_id, 'acknowledged', moment);
    -- A first delivery has nothing to revoke.
    INSERT INTO handover_steps SELECT h.handover_id, 'completed', moment WHERE h.predecessor_id IS NULL;
    INSERT INTO audit (at, action, actor, mutation_id, subject, credential_id, key_id, detail)
    VALUES (moment, 'rollover.observe', h.subject, session, h.subject, credential, h.key_id,
      json_build_object('rolloverId', h.handover_id));
    RETURN 'observed';
  END $$;
CREATE TABLE projects (project_id text COLLATE "C" PRIMARY KEY, created_at bigint NOT NULL);
CREATE TABLE role_bindings (project_id text COLLATE "C" NOT NULL REFERENCES projects,
    subject text COLLATE "C" NOT NULL,
    role text COLLATE "C" NOT NULL,
    created_at bigint NOT NULL,
    PRIMARY KEY (project_id, subject, role));
CREATE TABLE audiences (audience text COLLATE "C" PRIMARY KEY, authority text COLLATE "C" NOT NULL);
CREATE TABLE worker_plans (plan_id text COLLATE "C" PRIMARY KEY,
      project_id text COLLATE "C" NOT NULL REFERENCES projects,
      requester text COLLATE "C" NOT NULL,
      expires_at bigint NOT NULL,
      digest text COLLATE "C" NOT NULL,
      plan text COLLATE "C" NOT NULL);
CREATE TRIGGER worker_plans_cannot_be_changed BEFORE UPDATE ON worker_plans EXECUTE FUNCTION refuse();CREATE TRIGGER worker_plans_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON worker_plans EXECUTE FUNCTION refuse();
CREATE TABLE worker_proposals (plan_id text COLLATE "C" PRIMARY KEY REFERENCES worker_plans, at bigint NOT NULL);
CREATE TRIGGER worker_proposals_cannot_be_changed BEFORE UPDATE ON worker_proposals EXECUTE FUNCTION refuse();CREATE TRIGGER worker_proposals_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON worker_proposals EXECUTE FUNCTION refuse();
CREATE TABLE worker_decisions (plan_id text COLLATE "C" PRIMARY KEY REFERENCES worker_proposals,
      verdict text COLLATE "C" NOT NULL CHECK (verdict IN ('approved', 'rejected')),
      decider text COLLATE "C" NOT NULL,
      reason text COLLATE "C",
      at bigint NOT NULL);
CREATE TRIGGER worker_decisions_cannot_be_changed BEFORE UPDATE ON worker_decisions EXECUTE FUNCTION refuse();CREATE TRIGGER worker_decisions_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON worker_decisions EXECUTE FUNCTION refuse();
CREATE TABLE worker_consumptions (plan_id text COLLATE "C" PRIMARY KEY REFERENCES worker_decisions,
      consumed_as text COLLATE "C" NOT NULL,
      at bigint NOT NULL);
CREATE TRIGGER worker_consumptions_cannot_be_changed BEFORE UPDATE ON worker_consumptions EXECUTE FUNCTION refuse();CREATE TRIGGER worker_consumptions_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON worker_consumptions EXECUTE FUNCTION refuse();
CREATE TABLE worker_keysets (generation bigint PRIMARY KEY, keyset text COLLATE "C" NOT NULL, pinned_at bigint NOT NULL);
CREATE TRIGGER worker_keysets_cannot_be_changed BEFORE UPDATE ON worker_keysets EXECUTE FUNCTION refuse();CREATE TRIGGER worker_keysets_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON worker_keysets EXECUTE FUNCTION refuse();
CREATE INDEX worker_plans_by_expiry ON worker_plans (expires_at);
CREATE FUNCTION worker_plans_need_a_second_person() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NEW.decider = (SELECT requester FROM worker_plans WHERE plan_id = NEW.plan_id)) THEN RAISE 'worker plans need a second person'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER worker_plans_need_a_second_person BEFORE INSERT ON worker_decisions FOR EACH ROW EXECUTE FUNCTION worker_plans_need_a_second_person();
CREATE FUNCTION worker_plans_need_approval() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NOT EXISTS (SELECT 1 FROM worker_decisions WHERE plan_id = NEW.plan_id AND verdict = 'approved')) THEN RAISE 'worker plans need approval'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER worker_plans_need_approval BEFORE INSERT ON worker_consumptions FOR EACH ROW EXECUTE FUNCTION worker_plans_need_approval();
CREATE FUNCTION worker_keysets_only_move_forward() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NEW.generation <= (SELECT max(generation) FROM worker_keysets)) THEN RAISE 'worker keysets only move forward'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER worker_keysets_only_move_forward BEFORE INSERT ON worker_keysets FOR EACH ROW EXECUTE FUNCTION worker_keysets_only_move_forward();
CREATE TABLE worker_quotas (quota_key text COLLATE "C" PRIMARY KEY, opened_at bigint NOT NULL, admitted text[] NOT NULL);
CREATE TABLE package_plans (plan_id text COLLATE "C" PRIMARY KEY,
      project_id text COLLATE "C" NOT NULL REFERENCES projects,
      requester text COLLATE "C" NOT NULL,
      expires_at bigint NOT NULL,
      digest text COLLATE "C" NOT NULL,
      plan text COLLATE "C" NOT NULL);
CREATE TRIGGER package_plans_cannot_be_changed BEFORE UPDATE ON package_plans EXECUTE FUNCTION refuse();CREATE TRIGGER package_plans_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON package_plans EXECUTE FUNCTION refuse();
CREATE TABLE package_proposals (plan_id text COLLATE "C" PRIMARY KEY REFERENCES package_plans, at bigint NOT NULL);
CREATE TRIGGER package_proposals_cannot_be_changed BEFORE UPDATE ON package_proposals EXECUTE FUNCTION refuse();CREATE TRIGGER package_proposals_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON package_proposals EXECUTE FUNCTION refuse();
CREATE TABLE package_decisions (plan_id text COLLATE "C" PRIMARY KEY REFERENCES package_proposals,
      verdict text COLLATE "C" NOT NULL CHECK (verdict IN ('approved', 'rejected')),
      decider text COLLATE "C" NOT NULL,
      reason text COLLATE "C",
      at bigint NOT NULL);
CREATE TRIGGER package_decisions_cannot_be_changed BEFORE UPDATE ON package_decisions EXECUTE FUNCTION refuse();CREATE TRIGGER package_decisions_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON package_decisions EXECUTE FUNCTION refuse();
CREATE TABLE package_consumptions (plan_id text COLLATE "C" PRIMARY KEY REFERENCES package_decisions,
      consumed_as text COLLATE "C" NOT NULL,
      at bigint NOT NULL);
CREATE TRIGGER package_consumptions_cannot_be_changed BEFORE UPDATE ON package_consumptions EXECUTE FUNCTION refuse();CREATE TRIGGER package_consumptions_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON package_consumptions EXECUTE FUNCTION refuse();
CREATE TABLE package_keysets (generation bigint PRIMARY KEY, keyset text COLLATE "C" NOT NULL, pinned_at bigint NOT NULL);
CREATE TRIGGER package_keysets_cannot_be_changed BEFORE UPDATE ON package_keysets EXECUTE FUNCTION refuse();CREATE TRIGGER package_keysets_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON package_keysets EXECUTE FUNCTION refuse();
CREATE INDEX package_plans_by_expiry ON package_plans (expires_at);
CREATE FUNCTION package_plans_need_a_second_person() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NEW.decider = (SELECT requester FROM package_plans WHERE plan_id = NEW.plan_id)) THEN RAISE 'package plans need a second person'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER package_plans_need_a_second_person BEFORE INSERT ON package_decisions FOR EACH ROW EXECUTE FUNCTION package_plans_need_a_second_person();
CREATE FUNCTION package_plans_need_approval() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NOT EXISTS (SELECT 1 FROM package_decisions WHERE plan_id = NEW.plan_id AND verdict = 'approved')) THEN RAISE 'package plans need approval'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER package_plans_need_approval BEFORE INSERT ON package_consumptions FOR EACH ROW EXECUTE FUNCTION package_plans_need_approval();
CREATE FUNCTION package_keysets_only_move_forward() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NEW.generation <= (SELECT max(generation) FROM package_keysets)) THEN RAISE 'package keysets only move forward'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER package_keysets_only_move_forward BEFORE INSERT ON package_keysets FOR EACH ROW EXECUTE FUNCTION package_keysets_only_move_forward();
CREATE TABLE package_quotas (quota_key text COLLATE "C" PRIMARY KEY, opened_at bigint NOT NULL, admitted text[] NOT NULL);
CREATE TABLE package_installs (plan_id text COLLATE "C" PRIMARY KEY REFERENCES package_consumptions,
    project_id text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    generation bigint NOT NULL,
    lock text COLLATE "C" NOT NULL,
    previous text COLLATE "C",
    state text COLLATE "C" NOT NULL,
    evidence text COLLATE "C",
    verified_at bigint,
    reason text COLLATE "C",
    created_at bigint NOT NULL,
    attempted_at bigint NOT NULL);
CREATE UNIQUE INDEX one_open_install ON package_installs (project_id, name)
    WHERE state IN ('queued', 'staged', 'activating');
  CREATE UNIQUE INDEX one_install_a_generation ON package_installs (project_id, name, generation)
    WHERE state = 'active';
CREATE TRIGGER package_installs_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON package_installs EXECUTE FUNCTION refuse();
CREATE FUNCTION installs_start_queued() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NEW.state NOT IN ('queued', 'failed')) THEN RAISE 'installs start queued'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER installs_start_queued BEFORE INSERT ON package_installs FOR EACH ROW EXECUTE FUNCTION installs_start_queued();
CREATE FUNCTION installs_only_move_forward() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (OLD.state IN ('active', 'failed') OR NEW.state NOT IN (OLD.state, 'failed',
      CASE OLD.state WHEN 'queued' THEN 'staged' WHEN 'staged' THEN 'activating' ELSE 'active' END)) THEN RAISE 'installs only move forward'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER installs_only_move_forward BEFORE UPDATE ON package_installs FOR EACH ROW EXECUTE FUNCTION installs_only_move_forward();
CREATE TABLE output_keys (key_id text COLLATE "C" PRIMARY KEY, authority text COLLATE "C" NOT NULL, state text COLLATE "C" NOT NULL, created_at bigint NOT NULL);
CREATE UNIQUE INDEX one_current_output_key ON output_keys (state) WHERE state IN ('creating', 'active');
CREATE TRIGGER output_keys_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON output_keys EXECUTE FUNCTION refuse();
CREATE FUNCTION output_keys_start_inactive() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NEW.state <> 'creating') THEN RAISE 'output keys start inactive'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER output_keys_start_inactive BEFORE INSERT ON output_keys FOR EACH ROW EXECUTE FUNCTION output_keys_start_inactive();
CREATE FUNCTION output_keys_only_move_forward() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (NOT CASE NEW.state
      WHEN 'active' THEN OLD.state = 'creating'
      WHEN 'inactive' THEN OLD.state = 'active'
      WHEN 'retiring' THEN OLD.state = 'inactive' AND NOT EXISTS (SELECT 1 FROM outputs WHERE key_id = NEW.key_id)
        AND EXISTS (SELECT 1 FROM output_destructions WHERE key_id = NEW.key_id)
      WHEN 'retired' THEN EXISTS (SELECT 1 FROM output_destructions WHERE key_id = NEW.key_id AND proof IS NOT NULL)
      ELSE false END) THEN RAISE 'output keys only move forward'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER output_keys_only_move_forward BEFORE UPDATE ON output_keys FOR EACH ROW EXECUTE FUNCTION output_keys_only_move_forward();
CREATE TABLE output_destructions (key_id text COLLATE "C" PRIMARY KEY REFERENCES output_keys,
    terms text COLLATE "C" NOT NULL,
    prepared_at bigint NOT NULL,
    completed_at bigint,
    proof text COLLATE "C");
CREATE TRIGGER output_destructions_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON output_destructions EXECUTE FUNCTION refuse();
CREATE FUNCTION retirements_complete_once() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (OLD.proof IS NOT NULL OR NEW.proof IS NULL) THEN RAISE 'retirements complete once'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER retirements_complete_once BEFORE UPDATE ON output_destructions FOR EACH ROW EXECUTE FUNCTION retirements_complete_once();
CREATE FUNCTION apply_retirement() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN UPDATE output_keys SET state = CASE WHEN NEW.proof IS NULL THEN 'retiring' ELSE 'retired' END
    WHERE key_id = NEW.key_id; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER apply_retirement AFTER INSERT OR UPDATE ON output_destructions FOR EACH ROW EXECUTE FUNCTION apply_retirement();
CREATE TABLE outputs (output_id text COLLATE "C" PRIMARY KEY,
    key_id text COLLATE "C" NOT NULL,
    sealed_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    holds bigint NOT NULL DEFAULT 0,
    metadata text COLLATE "C" NOT NULL,
    wrapped_key text COLLATE "C" NOT NULL,
    ciphertext bytea STORAGE EXTERNAL NOT NULL);
CREATE INDEX outputs_by_key ON outputs (key_id);
  CREATE INDEX unheld_outputs ON outputs (expires_at) WHERE holds = 0;
CREATE TRIGGER outputs_keep_their_terms BEFORE UPDATE OF output_id, key_id, sealed_at, expires_at, metadata, wrapped_key, ciphertext ON outputs EXECUTE FUNCTION refuse();
CREATE FUNCTION outputs_stay_while_live_or_held() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF (OLD.holds > 0 OR OLD.expires_at > greatest(now_ms(), (SELECT mark FROM clock))) THEN RAISE 'outputs stay while live or held'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER outputs_stay_while_live_or_held BEFORE DELETE ON outputs FOR EACH ROW EXECUTE FUNCTION outputs_stay_while_live_or_held();
CREATE TABLE output_tombstones (output_id text COLLATE "C" PRIMARY KEY, key_id text COLLATE "C" NOT NULL, expired_at bigint NOT NULL, removed_at bigint NOT NULL);
CREATE TRIGGER output_tombstones_cannot_be_changed BEFORE UPDATE ON output_tombstones EXECUTE FUNCTION refuse();CREATE TRIGGER output_tombstones_cannot_be_deleted BEFORE DELETE OR TRUNCATE ON output_tombstones EXECUTE FUNCTION refuse();
CREATE FUNCTION leave_tombstone() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN INSERT INTO output_tombstones VALUES (OLD.output_id, OLD.key_id, OLD.expires_at, now_ms()) ON CONFLICT DO NOTHING; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER leave_tombstone AFTER DELETE ON outputs FOR EACH ROW EXECUTE FUNCTION leave_tombstone();
CREATE TABLE output_holds (output_id text COLLATE "C" NOT NULL REFERENCES outputs, hold_id text COLLATE "C" NOT NULL, PRIMARY KEY (output_id, hold_id));
CREATE FUNCTION holds_revive_nothing() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN IF ((SELECT expires_at FROM outputs WHERE output_id = NEW.output_id) <= greatest(now_ms(), (SELECT mark FROM clock))) THEN RAISE 'holds revive nothing'; END IF; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER holds_revive_nothing BEFORE INSERT ON output_holds FOR EACH ROW EXECUTE FUNCTION holds_revive_nothing();
CREATE FUNCTION count_holds() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp
    AS $$ BEGIN UPDATE outputs SET holds = holds + CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END
    WHERE output_id = coalesce(NEW.output_id, OLD.output_id); RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER count_holds AFTER INSERT OR DELETE ON output_holds FOR EACH ROW EXECUTE FUNCTION count_holds();
CREATE FUNCTION seal_output(id text, key text, sealed bigint, expires bigint, about text, wrapped text, content bytea)
  RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp SET enable_seqscan = off SET lock_timeout = '10s' AS $$ BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN RAISE 'sealing needs READ COMMITTED'; END IF;
    PERFORM pg_advisory_xact_lock_shared(hashtext(key), 1), set_config('synchronous_commit', 'on', true);
    PERFORM FROM output_keys WHERE key_id = key AND state = 'active' AND abs(sealed - greatest(now_ms(), (SELECT mark FROM clock))) < 10000;
    IF NOT FOUND THEN RETURN 'stale'; END IF;
    INSERT INTO outputs SELECT id, key, sealed, expires, 0, about, wrapped, content
    WHERE NOT EXISTS (SELECT FROM output_tombstones WHERE output_id = id) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
      -- A write, so that the commit waits until a standby has the first one too.
      UPDATE outputs SET holds = holds WHERE output_id = id;
      RETURN CASE WHEN FOUND THEN 'existing' ELSE 'removed' END;
    END IF;
    IF EXISTS (SELECT FROM output_tombstones WHERE output_id = id) THEN RAISE 'the output was just removed'; END IF;
    RETURN 'created';
  END $$;