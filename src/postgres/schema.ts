/** The migrations of a cluster: the common schema, and what only a cluster has. @module */
import { PACKED_CREDENTIAL, PACKED_KEY } from "../sql/packed.ts";
import { appendOnly, type Dialect } from "../sql/schema/dialect.ts";
import { schema } from "../sql/schema/schema.ts";
import { SHARE_TURN } from "./store.ts";

/** With the owner's rights, so that no role needs to write the tables of current state. */
const AS_OWNER = "SECURITY DEFINER SET search_path = peppermill, pg_temp";

function trigger(name: string, timing: string, each: string, body: string): string {
  return `CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql ${AS_OWNER}
    AS $$ BEGIN ${body} RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER ${name} ${timing} ${each} EXECUTE FUNCTION ${name}();`;
}

const postgres: Dialect = {
  table(name, columns) {
    const typed = columns.replace(/^seq INTEGER/, "seq bigint GENERATED ALWAYS AS IDENTITY")
      .replaceAll("INTEGER", "bigint")
      // Byte order, as in SQLite. It is also the fastest, and no system upgrade changes it.
      .replaceAll("TEXT", 'text COLLATE "C"');
    return `CREATE TABLE ${name} (${typed});`;
  },
  refuse(name, event, when) {
    if (when) {
      const check = `IF (${when}) THEN RAISE '${name.replaceAll("_", " ")}'; END IF;`;
      return trigger(name, `BEFORE ${event}`, "FOR EACH ROW", check);
    }
    const events = event.replace("DELETE", "DELETE OR TRUNCATE");
    return `CREATE TRIGGER ${name} BEFORE ${events} EXECUTE FUNCTION refuse();`;
  },
  after: (name, event, body) => trigger(name, `AFTER ${event}`, "FOR EACH ROW", body),
};

const { table } = postgres;

const BASICS = `
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN RAISE '%', replace(TG_NAME, '_', ' '); END $$;
CREATE FUNCTION now_ms() RETURNS bigint LANGUAGE sql
  AS $$ SELECT CAST(floor(1000 * date_part('epoch', clock_timestamp())) AS bigint) $$;`;

const WRITERS = [
  // Writers lock this table. A replay also counts here, so that its commit waits for a standby.
  table("turn", "replays INTEGER NOT NULL"),
  "INSERT INTO turn VALUES (0);",

  // The last event's time, to the minute. Reading the log's end would put all writers in conflict.
  table("clock", "mark INTEGER"),
  "INSERT INTO clock VALUES (NULL);",
  trigger(
    "move_mark",
    "AFTER INSERT ON audit",
    "REFERENCING NEW TABLE AS added",
    `UPDATE clock SET mark = latest FROM (SELECT max(at) AS latest FROM added) event
      WHERE abs(latest - coalesce(mark, 0)) > 60000;`,
  ),
];

const GATES = [
  table("last_used", "slot INTEGER PRIMARY KEY, at INTEGER NOT NULL"),
  table(
    "gates",
    `gate_id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    key_ids TEXT NOT NULL,
    seen_at INTEGER NOT NULL`,
  ),

  // One group's snapshot. As a function it keeps its plan behind any pooler, and a gate can look
  // credentials up without the right to list them. An imported key's locator starts with #.
  `CREATE FUNCTION snapshot(locators text[], OUT standby boolean, OUT format bigint, OUT now bigint,
    OUT mark bigint, OUT live_keys text, OUT found_rows text)
  LANGUAGE plpgsql STABLE ${AS_OWNER}
  SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
  SET lock_timeout = '2s'
  AS $$ BEGIN
    SELECT pg_is_in_recovery(), (SELECT max(version) FROM migrations), now_ms(),
      (SELECT clock.mark FROM clock),
      (SELECT string_agg(${PACKED_KEY}, '\t') FROM keys WHERE state <> 'destroyed'),
      (SELECT string_agg(concat_ws('\t', wanted.place - 1, ${PACKED_CREDENTIAL}), '\t')
        FROM unnest(locators) WITH ORDINALITY wanted(value, place)
        JOIN credentials c ON c.credential_id = CASE WHEN starts_with(wanted.value, '#')
          THEN (SELECT credential_id FROM locators l WHERE l.locator = wanted.value)
          ELSE wanted.value END)
    INTO standby, format, now, mark, live_keys, found_rows;
  END $$;`,
];

const STAGE_LOCK = "PERFORM pg_advisory_xact_lock(hashtextextended(NEW.handover_id, 0));";

const DELIVERIES = [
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
    INSERT INTO handover_steps VALUES (h.handover_id, 'acknowledged', moment);
    -- A first delivery has nothing to revoke.
    INSERT INTO handover_steps SELECT h.handover_id, 'completed', moment WHERE h.predecessor_id IS NULL;
    INSERT INTO audit (at, action, actor, mutation_id, subject, credential_id, key_id, detail)
    VALUES (moment, 'rollover.observe', h.subject, session, h.subject, credential, h.key_id,
      json_build_object('rolloverId', h.handover_id));
    RETURN 'observed';
  END $$;`,
];

const PROJECTS = [
  table("projects", "project_id TEXT PRIMARY KEY, created_at INTEGER NOT NULL"),
  table(
    "role_bindings",
    `project_id TEXT NOT NULL REFERENCES projects,
    subject TEXT NOT NULL,
    role TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (project_id, subject, role)`,
  ),
];

/** In order. One that was released never changes. */
export const MIGRATIONS = [
  [BASICS, schema(postgres), ...WRITERS, ...GATES, ...DELIVERIES, ...PROJECTS].join("\n"),
];
