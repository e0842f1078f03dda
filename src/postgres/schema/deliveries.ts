import { appendOnly } from "../../sql/schema/dialect.ts";
import { SHARE_TURN } from "../store.ts";
import { AS_OWNER, postgres, trigger } from "./dialect.ts";

const { table } = postgres;

const STAGE_LOCK = "PERFORM pg_advisory_xact_lock(hashtextextended(NEW.handover_id, 0));";

export const DELIVERIES = [
  // Triggers fire in the order of their names, so these come before the two that refuse.
  trigger("acquire_stage_to_commit", "BEFORE INSERT ON handovers", "FOR EACH ROW", STAGE_LOCK),
  trigger(
    "acquire_stage_to_discard",
    "BEFORE INSERT ON discarded_stages",
    "FOR EACH ROW",
    STAGE_LOCK,
  ),

  table(
    "deliveries",
    `handover_id TEXT PRIMARY KEY REFERENCES handovers,
    subject TEXT NOT NULL,
    place TEXT NOT NULL,
    generation INTEGER NOT NULL,
    target TEXT NOT NULL,
    UNIQUE (subject, generation),
    UNIQUE (place, generation)`,
  ),
  appendOnly(postgres, "deliveries"),

  table(
    "worker_sessions",
    `credential_id TEXT PRIMARY KEY REFERENCES credentials,
    session_id TEXT NOT NULL,
    opened_at INTEGER NOT NULL`,
  ),
  // All that a gate can do to a handover: record that its credential opened a session.
  `CREATE FUNCTION open_session(credential text, verified bigint, session text, moment bigint)
  RETURNS text LANGUAGE plpgsql ${AS_OWNER} AS $$
  DECLARE h handovers;
  BEGIN
    SELECT handovers.* INTO h FROM handovers JOIN deliveries USING (handover_id) WHERE credential_id = credential;
    IF h.state IN ('committed', 'published') THEN
      ${SHARE_TURN.replace("SELECT", "PERFORM")};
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
  END $$;`,
];
