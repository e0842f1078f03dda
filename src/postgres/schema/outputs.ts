import { appendOnly, permanent } from "../../sql/schema/dialect.ts";
import { AS_OWNER, postgres } from "./dialect.ts";

const { table, refuse, after } = postgres;

/** As the clock's rules have it: never before the last recorded change. */
const NOW = "greatest(now_ms(), (SELECT mark FROM clock))";

const KEYS = [
  table(
    "output_keys",
    "key_id TEXT PRIMARY KEY, authority TEXT NOT NULL, state TEXT NOT NULL, created_at INTEGER NOT NULL",
  ),
  "CREATE UNIQUE INDEX one_current_output_key ON output_keys (state) WHERE state IN ('creating', 'active');",
  permanent(postgres, "output_keys"),
  refuse("output_keys_start_inactive", "INSERT ON output_keys", "NEW.state <> 'creating'"),
  refuse(
    "output_keys_only_move_forward",
    "UPDATE ON output_keys",
    `NOT CASE NEW.state
      WHEN 'active' THEN OLD.state = 'creating'
      WHEN 'inactive' THEN OLD.state = 'active'
      WHEN 'retiring' THEN OLD.state = 'inactive' AND NOT EXISTS (SELECT 1 FROM outputs WHERE key_id = NEW.key_id)
        AND EXISTS (SELECT 1 FROM output_destructions WHERE key_id = NEW.key_id)
      WHEN 'retired' THEN EXISTS (SELECT 1 FROM output_destructions WHERE key_id = NEW.key_id AND proof IS NOT NULL)
      ELSE false END`,
  ),

  table(
    "output_destructions",
    `key_id TEXT PRIMARY KEY REFERENCES output_keys,
    terms TEXT NOT NULL,
    prepared_at INTEGER NOT NULL,
    completed_at INTEGER,
    proof TEXT`,
  ),
  permanent(postgres, "output_destructions"),
  refuse(
    "retirements_complete_once",
    "UPDATE ON output_destructions",
    "OLD.proof IS NOT NULL OR NEW.proof IS NULL",
  ),
  after(
    "apply_retirement",
    "INSERT OR UPDATE ON output_destructions",
    `UPDATE output_keys SET state = CASE WHEN NEW.proof IS NULL THEN 'retiring' ELSE 'retired' END
    WHERE key_id = NEW.key_id;`,
  ),
];

const CONTENTS = [
  // `seal_output` checks the key, under its lock. A foreign key would make every seal write to it.
  table(
    "outputs",
    `output_id TEXT PRIMARY KEY,
    key_id TEXT NOT NULL,
    sealed_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    holds INTEGER NOT NULL DEFAULT 0,
    metadata TEXT NOT NULL,
    wrapped_key TEXT NOT NULL,
    ciphertext bytea STORAGE EXTERNAL NOT NULL`,
  ),
  `CREATE INDEX outputs_by_key ON outputs (key_id);
  CREATE INDEX unheld_outputs ON outputs (expires_at) WHERE holds = 0;`,
  refuse(
    "outputs_keep_their_terms",
    "UPDATE OF output_id, key_id, sealed_at, expires_at, metadata, wrapped_key, ciphertext ON outputs",
  ),
  refuse(
    "outputs_stay_while_live_or_held",
    "DELETE ON outputs",
    `OLD.holds > 0 OR OLD.expires_at > ${NOW}`,
  ),

  table(
    "output_tombstones",
    "output_id TEXT PRIMARY KEY, key_id TEXT NOT NULL, expired_at INTEGER NOT NULL, removed_at INTEGER NOT NULL",
  ),
  appendOnly(postgres, "output_tombstones"),
  after(
    "leave_tombstone",
    "DELETE ON outputs",
    "INSERT INTO output_tombstones VALUES (OLD.output_id, OLD.key_id, OLD.expires_at, now_ms()) ON CONFLICT DO NOTHING;",
  ),

  table(
    "output_holds",
    "output_id TEXT NOT NULL REFERENCES outputs, hold_id TEXT NOT NULL, PRIMARY KEY (output_id, hold_id)",
  ),
  refuse(
    "holds_revive_nothing",
    "INSERT ON output_holds",
    `(SELECT expires_at FROM outputs WHERE output_id = NEW.output_id) <= ${NOW}`,
  ),
  after(
    "count_holds",
    "INSERT OR DELETE ON output_holds",
    `UPDATE outputs SET holds = holds + CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END
    WHERE output_id = coalesce(NEW.output_id, OLD.output_id);`,
  ),

  // Each statement must see what was committed before it, which only READ COMMITTED does.
  `CREATE FUNCTION seal_output(id text, key text, sealed bigint, expires bigint, about text, wrapped text, content bytea)
  RETURNS text LANGUAGE plpgsql ${AS_OWNER} SET enable_seqscan = off SET lock_timeout = '10s' AS $$ BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN RAISE 'sealing needs READ COMMITTED'; END IF;
    PERFORM pg_advisory_xact_lock_shared(hashtext(key), 1), set_config('synchronous_commit', 'on', true);
    PERFORM FROM output_keys WHERE key_id = key AND state = 'active' AND abs(sealed - ${NOW}) < 10000;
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
  END $$;`,
];

export const OUTPUTS = [...KEYS, ...CONTENTS];
