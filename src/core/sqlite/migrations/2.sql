-- Gates of format 1 can still verify after this migration, so user_version stays 1.

-- One row. `state` says whether this database still answers for its credentials.
CREATE TABLE home (
  format INTEGER NOT NULL,
  state TEXT NOT NULL CHECK (state IN ('serving', 'rewound', 'moved'))
) STRICT;
INSERT INTO home VALUES (2, 'serving');

-- How far time is known to have got. It has one row, from the first change on.
CREATE TABLE witness (
  one INTEGER PRIMARY KEY CHECK (one = 1),
  witnessed INTEGER NOT NULL,
  seen INTEGER NOT NULL,
  since INTEGER NOT NULL,
  assumed INTEGER NOT NULL,
  confirmations INTEGER NOT NULL
) STRICT;

-- A restore leaves an empty digest where a credential's token is in no backup.
CREATE INDEX credentials_without_token ON credentials (credential_id)
  WHERE digest = '' AND state = 'active';
CREATE INDEX locators_by_credential ON locators (credential_id);
CREATE INDEX handovers_by_predecessor ON handovers (predecessor_id);

-- A recalled delivery is completed if the token that it would put back has ended.
DROP TRIGGER handovers_only_move_forward;
CREATE TRIGGER handovers_only_move_forward BEFORE UPDATE OF state ON handovers
WHEN NOT CASE NEW.state
  WHEN 'published' THEN OLD.state = 'committed'
  WHEN 'acknowledged' THEN OLD.state IN ('committed', 'published')
  WHEN 'recalled' THEN OLD.state IN ('committed', 'published', 'acknowledged')
  WHEN 'completed' THEN OLD.state IN ('acknowledged', 'recalled')
  WHEN 'aborted' THEN OLD.closed_at IS NULL
  ELSE false END
BEGIN SELECT raise(ABORT, 'handovers only move forward'); END;

-- Imports that commit in pieces. An import has a row here until it is finished, and the IDs of its
-- credentials begin with its prefix. They are hidden unless its state is `committed`.
CREATE TABLE imports (
  prefix TEXT PRIMARY KEY CHECK (length(prefix) = 11),
  state TEXT NOT NULL CHECK (state IN ('staging', 'committed', 'abandoned')),
  beats INTEGER NOT NULL,
  -- Up to this ID its credentials have their audit events, or are deleted if it was abandoned.
  settled_through TEXT NOT NULL,
  at INTEGER NOT NULL,
  actor TEXT NOT NULL,
  authentication_id TEXT,
  request_id TEXT,
  mutation_id TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TRIGGER imports_cannot_hide_history BEFORE INSERT ON imports
WHEN EXISTS (SELECT 1 FROM credentials WHERE credential_id BETWEEN NEW.prefix AND NEW.prefix || '~')
BEGIN SELECT raise(ABORT, 'imports cannot hide history'); END;

CREATE TRIGGER imports_are_decided_once BEFORE UPDATE ON imports
WHEN NEW.prefix <> OLD.prefix OR (NEW.state <> OLD.state AND OLD.state <> 'staging')
BEGIN SELECT raise(ABORT, 'imports are decided once'); END;

CREATE TRIGGER imports_outlast_what_they_hide BEFORE DELETE ON imports
WHEN OLD.state <> 'committed'
  AND EXISTS (SELECT 1 FROM credentials WHERE credential_id BETWEEN OLD.prefix AND OLD.prefix || '~')
BEGIN SELECT raise(ABORT, 'imports outlast what they hide'); END;

CREATE TRIGGER only_new_imported_keys_are_hidden BEFORE INSERT ON credential_versions
WHEN (NEW.scheme <> 'imported' OR NEW.version <> 1 OR NEW.state <> 'active') AND EXISTS (
  SELECT 1 FROM imports WHERE prefix = substr(NEW.credential_id, 1, 11) AND state <> 'committed')
BEGIN SELECT raise(ABORT, 'only new imported keys are hidden'); END;

-- Gates of every format follow `locators`, so that name goes to the view without the hidden ones.
ALTER TABLE locators RENAME TO all_locators;
CREATE VIEW locators AS SELECT locator, credential_id FROM all_locators l WHERE NOT EXISTS (
  SELECT 1 FROM imports WHERE prefix = substr(l.credential_id, 1, 11) AND state <> 'committed');

-- The rows of an abandoned import were never visible, and are the only ones that can be deleted.
CREATE TRIGGER apply_abandonment AFTER UPDATE OF settled_through ON imports
WHEN NEW.state = 'abandoned' BEGIN
  DELETE FROM all_locators WHERE credential_id BETWEEN OLD.settled_through AND NEW.settled_through;
  DELETE FROM credentials WHERE credential_id BETWEEN OLD.settled_through AND NEW.settled_through;
  DELETE FROM credential_versions
  WHERE credential_id BETWEEN OLD.settled_through AND NEW.settled_through;
END;

DROP TRIGGER locators_cannot_be_deleted;
CREATE TRIGGER locators_cannot_be_deleted BEFORE DELETE ON all_locators
WHEN NOT EXISTS (
  SELECT 1 FROM imports WHERE prefix = substr(OLD.credential_id, 1, 11) AND state = 'abandoned')
BEGIN SELECT raise(ABORT, 'locators cannot be deleted'); END;

DROP TRIGGER credentials_cannot_be_deleted;
CREATE TRIGGER credentials_cannot_be_deleted BEFORE DELETE ON credentials
WHEN NOT EXISTS (
  SELECT 1 FROM imports WHERE prefix = substr(OLD.credential_id, 1, 11) AND state = 'abandoned')
BEGIN SELECT raise(ABORT, 'credentials cannot be deleted'); END;

DROP TRIGGER credential_versions_cannot_be_deleted;
CREATE TRIGGER credential_versions_cannot_be_deleted BEFORE DELETE ON credential_versions
WHEN NOT EXISTS (
  SELECT 1 FROM imports WHERE prefix = substr(OLD.credential_id, 1, 11) AND state = 'abandoned')
BEGIN SELECT raise(ABORT, 'credential versions cannot be deleted'); END;
