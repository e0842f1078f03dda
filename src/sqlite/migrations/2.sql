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
