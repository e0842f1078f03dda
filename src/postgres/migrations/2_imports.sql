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
