-- Gates of format 1 would serve a restored dump, so they cannot verify after this migration.
-- It takes no lock that a reader waits for.

-- One row. `written_in` and `written_to` are its own transaction and table, as the server numbered
-- them. A dump keeps both values, and its restore gets other numbers.
CREATE TABLE home (
  oldest_gate bigint NOT NULL,
  state text COLLATE "C" NOT NULL CHECK (state IN ('serving', 'rewound')),
  restored bigint NOT NULL,
  written_in bigint NOT NULL,
  written_to bigint NOT NULL
);
INSERT INTO home VALUES (2, 'serving', 0, pg_current_xact_id()::text::bigint, 'home'::regclass::oid);

-- Whether this database answers for its credentials. `copied` is `rewound`, not yet audited.
CREATE FUNCTION home_state() RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = peppermill, pg_temp AS $$ BEGIN
  RETURN coalesce((SELECT state FROM home
    WHERE xmin::text::bigint = written_in % 4294967296 AND tableoid::bigint = written_to), 'copied');
END $$;

-- For a gate that has seen events which are gone. Only `set_home_state` undoes it.
CREATE FUNCTION doubt_history() RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = peppermill, pg_temp AS $$
  UPDATE home SET written_in = 0 WHERE home_state() = 'serving'
$$;

-- The next audit event gets the number `next_event`, unless that was used.
CREATE FUNCTION set_home_state(new_state text, next_event bigint) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = peppermill, pg_temp AS $$
  SELECT setval('audit_seq_seq', greatest(next_event - 1, nextval('audit_seq_seq')));
  UPDATE home SET state = new_state, written_in = pg_current_xact_id()::text::bigint,
    written_to = 'home'::regclass::oid,
    restored = CASE new_state WHEN 'serving' THEN next_event ELSE restored END;
$$;

-- How far time is known to have got. It has one row, from the first change on.
CREATE TABLE witness (
  one bigint PRIMARY KEY CHECK (one = 1),
  witnessed bigint NOT NULL,
  seen bigint NOT NULL,
  since bigint NOT NULL,
  assumed bigint NOT NULL,
  confirmations bigint NOT NULL
);

-- Any role may move witnessed time forward, up to the server's clock, and none can move it back.
CREATE FUNCTION witness_time(reached bigint, reading bigint, steady bigint, unproven bigint, era bigint)
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = peppermill, pg_temp AS $$
  INSERT INTO witness SELECT 1, least(reached, greatest(now_ms(), mark)), reading, steady, unproven, 0
  FROM clock WHERE mark IS NOT NULL
  ON CONFLICT (one) DO UPDATE SET seen = reading, since = steady,
    witnessed = greatest(witness.witnessed, least(reached, now_ms()))
  WHERE witness.confirmations = era AND witness.witnessed <= reached
$$;

-- A restore leaves an empty digest where a credential's token is in no backup.
CREATE INDEX credentials_without_token ON credentials (credential_id)
  WHERE digest = '' AND state = 'active';
CREATE INDEX locators_by_credential ON locators (credential_id);
CREATE INDEX handovers_by_predecessor ON handovers (predecessor_id);

-- A recalled delivery is completed if the token that it would put back has ended.
CREATE OR REPLACE FUNCTION handovers_only_move_forward() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp AS $$ BEGIN
  IF NOT (CASE NEW.state
    WHEN 'published' THEN OLD.state = 'committed'
    WHEN 'acknowledged' THEN OLD.state IN ('committed', 'published')
    WHEN 'recalled' THEN OLD.state IN ('committed', 'published', 'acknowledged')
    WHEN 'completed' THEN OLD.state IN ('acknowledged', 'recalled')
    WHEN 'aborted' THEN OLD.closed_at IS NULL
    ELSE false END)
  THEN RAISE 'handovers only move forward'; END IF;
  RETURN NEW;
END $$;

-- Imports that commit in pieces. An import has a row here until it is finished, and the IDs of its
-- credentials begin with its prefix. They are hidden unless its state is `committed`.
CREATE TABLE imports (
  prefix text COLLATE "C" PRIMARY KEY CHECK (length(prefix) = 11),
  state text COLLATE "C" NOT NULL CHECK (state IN ('staging', 'committed', 'abandoned')),
  beats bigint NOT NULL,
  -- Up to this ID its credentials have their audit events, or are deleted if it was abandoned.
  settled_through text COLLATE "C" NOT NULL,
  at bigint NOT NULL,
  actor text COLLATE "C" NOT NULL,
  authentication_id text COLLATE "C",
  request_id text COLLATE "C",
  mutation_id text COLLATE "C" NOT NULL
);

CREATE FUNCTION imports_hide_only_their_own() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp AS $$ BEGIN
  IF TG_OP = 'INSERT' AND EXISTS (
    SELECT FROM credentials WHERE credential_id BETWEEN NEW.prefix AND NEW.prefix || '~')
  THEN RAISE 'imports cannot hide history'; END IF;
  IF TG_OP = 'UPDATE'
    AND (NEW.prefix <> OLD.prefix OR (NEW.state <> OLD.state AND OLD.state <> 'staging'))
  THEN RAISE 'imports are decided once'; END IF;
  IF TG_OP = 'DELETE' AND OLD.state <> 'committed' AND EXISTS (
    SELECT FROM credentials WHERE credential_id BETWEEN OLD.prefix AND OLD.prefix || '~')
  THEN RAISE 'imports outlast what they hide'; END IF;
  RETURN coalesce(NEW, OLD);
END $$;
CREATE TRIGGER imports_hide_only_their_own BEFORE INSERT OR UPDATE OR DELETE ON imports
FOR EACH ROW EXECUTE FUNCTION imports_hide_only_their_own();
CREATE TRIGGER imports_cannot_be_truncated BEFORE TRUNCATE ON imports EXECUTE FUNCTION refuse();

CREATE FUNCTION only_new_imported_keys_are_hidden() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp AS $$ BEGIN
  IF EXISTS (
    SELECT FROM imports WHERE prefix = substr(NEW.credential_id, 1, 11) AND state <> 'committed')
  THEN RAISE 'only new imported keys are hidden'; END IF;
  RETURN NEW;
END $$;
CREATE TRIGGER only_new_imported_keys_are_hidden BEFORE INSERT ON credential_versions FOR EACH ROW
WHEN (NEW.scheme <> 'imported' OR NEW.version <> 1 OR NEW.state <> 'active')
EXECUTE FUNCTION only_new_imported_keys_are_hidden();

-- The locators that a gate may follow.
CREATE VIEW verifiable_locators AS SELECT * FROM locators l WHERE NOT EXISTS (
  SELECT FROM imports WHERE prefix = substr(l.credential_id, 1, 11) AND state <> 'committed');

-- The table under the name that it has on SQLite, so that both stores take the same statements.
CREATE VIEW all_locators AS SELECT * FROM locators;

-- The rows of an abandoned import were never visible, and are the only ones that can be deleted.
-- No role has the right to delete them itself.
CREATE FUNCTION apply_abandonment() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp AS $$ BEGIN
  DELETE FROM locators WHERE credential_id BETWEEN OLD.settled_through AND NEW.settled_through;
  DELETE FROM credentials WHERE credential_id BETWEEN OLD.settled_through AND NEW.settled_through;
  DELETE FROM credential_versions
  WHERE credential_id BETWEEN OLD.settled_through AND NEW.settled_through;
  RETURN NEW;
END $$;
CREATE TRIGGER apply_abandonment AFTER UPDATE OF settled_through ON imports FOR EACH ROW
WHEN (NEW.state = 'abandoned') EXECUTE FUNCTION apply_abandonment();

CREATE FUNCTION refuse_unless_abandoned() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = peppermill, pg_temp AS $$ BEGIN
  IF EXISTS (SELECT FROM gone WHERE NOT EXISTS (
    SELECT FROM imports WHERE prefix = substr(gone.credential_id, 1, 11) AND state = 'abandoned'))
  THEN RAISE '% cannot be deleted', replace(TG_TABLE_NAME, '_', ' '); END IF;
  RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER locators_cannot_be_deleted BEFORE TRUNCATE ON locators
EXECUTE FUNCTION refuse();
CREATE TRIGGER locators_go_only_if_abandoned AFTER DELETE ON locators
REFERENCING OLD TABLE AS gone EXECUTE FUNCTION refuse_unless_abandoned();

CREATE OR REPLACE TRIGGER credentials_cannot_be_deleted BEFORE TRUNCATE ON credentials
EXECUTE FUNCTION refuse();
CREATE TRIGGER credentials_go_only_if_abandoned AFTER DELETE ON credentials
REFERENCING OLD TABLE AS gone EXECUTE FUNCTION refuse_unless_abandoned();

CREATE OR REPLACE TRIGGER credential_versions_cannot_be_deleted BEFORE TRUNCATE ON credential_versions
EXECUTE FUNCTION refuse();
CREATE TRIGGER credential_versions_go_only_if_abandoned AFTER DELETE ON credential_versions
REFERENCING OLD TABLE AS gone EXECUTE FUNCTION refuse_unless_abandoned();

-- One group's snapshot. As a function it keeps its plan behind any pooler, and a gate can look
-- credentials up without the right to list them. An imported key's locator starts with #.
--
-- `place` is where the history stands: the last event's number, how many of the 32 numbers up to it
-- are committed, and its mutation. A gate sends back the last place that it saw, as `known`.
DROP FUNCTION snapshot(text[]);
CREATE FUNCTION look_up(locators text[], known text, OUT standby boolean, OUT oldest_gate bigint,
  OUT state text, OUT restored bigint, OUT place text, OUT lost boolean, OUT now bigint,
  OUT mark bigint, OUT witness text, OUT live_keys text, OUT found_rows text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = peppermill, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
SET lock_timeout = '2s'
AS $$ DECLARE last_known bigint; BEGIN
  SELECT pg_is_in_recovery(), h.oldest_gate, home_state(), h.restored,
    (SELECT concat_ws(' ', a.seq, (SELECT count(*) FROM audit WHERE seq > a.seq - 32), a.mutation_id)
      FROM audit a ORDER BY a.seq DESC LIMIT 1),
    now_ms(), (SELECT clock.mark FROM clock),
    (SELECT concat_ws(' ', w.witnessed, w.seen, w.since, w.assumed, w.confirmations) FROM witness w),
    (SELECT string_agg(concat_ws(E'\t', k.key_id, k.state, coalesce(k.digest, '')), E'\t')
      FROM keys k WHERE k.state <> 'destroyed'),
    (SELECT string_agg(concat_ws(E'\t', wanted.position - 1, c.credential_id, c.slot, c.version,
        c.state, c.scheme, c.subject, c.key_id, c.digest, c.scopes, coalesce(c.rate, ''),
        c.not_before, c.expires_at, c.created_at,
        coalesce((SELECT 1 FROM disabled_identities d WHERE d.subject = c.subject), 0)), E'\t')
      FROM unnest(locators) WITH ORDINALITY wanted(value, position)
      JOIN credentials c ON c.credential_id = CASE WHEN starts_with(wanted.value, '#')
        THEN (SELECT credential_id FROM verifiable_locators l WHERE l.locator = wanted.value)
        ELSE wanted.value END)
  INTO standby, oldest_gate, state, restored, place, now, mark, witness, live_keys, found_rows
  FROM (SELECT) one LEFT JOIN home h ON true;

  lost := false;
  IF known = '' OR known = place THEN RETURN; END IF;
  last_known := split_part(known, ' ', 1);
  lost := restored <= last_known AND (
    NOT EXISTS (SELECT FROM audit WHERE seq = last_known
      AND mutation_id = regexp_replace(known, '^\d+ \d+ ', ''))
    OR (SELECT count(*) FROM audit WHERE seq > last_known - 32 AND seq <= last_known)
      < split_part(known, ' ', 2)::bigint);
END $$;
