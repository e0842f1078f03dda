import { appendOnly, type Dialect, permanent } from "./dialect.ts";

export function keys(dialect: Dialect): string[] {
  const { table, refuse, after } = dialect;
  return [
    table("key_reservations", "key_id TEXT PRIMARY KEY"),
    appendOnly(dialect, "key_reservations"),

    table(
      "keys",
      `key_id TEXT PRIMARY KEY,
      state TEXT NOT NULL,
      digest TEXT,
      backup_proof TEXT,
      generation INTEGER UNIQUE,
      created_at INTEGER NOT NULL,
      activated_at INTEGER,
      retired_at INTEGER,
      CHECK (state NOT IN ('staged', 'active', 'retired') OR (digest || backup_proof) IS NOT NULL),
      CHECK (state <> 'active' OR generation IS NOT NULL)`,
    ),
    `CREATE UNIQUE INDEX one_active_key ON keys (state) WHERE state = 'active';
    CREATE INDEX live_keys ON keys (key_id, state, digest) WHERE state <> 'destroyed';`,
    permanent(dialect, "keys"),
    refuse(
      "keys_start_inactive",
      "INSERT ON keys",
      "NEW.state NOT IN ('recovery_required', 'staged')",
    ),
    refuse(
      "keys_only_move_forward",
      "UPDATE ON keys",
      `NEW.key_id <> OLD.key_id OR NEW.digest IS DISTINCT FROM coalesce(OLD.digest, NEW.digest)
      OR NOT CASE NEW.state
        WHEN 'staged' THEN OLD.state = 'recovery_required'
        WHEN 'active' THEN OLD.state = 'staged' AND NEW.key_id IN (SELECT key_id FROM activations)
        WHEN 'retired' THEN OLD.state = 'staged' OR OLD.state = 'active'
          AND EXISTS (SELECT 1 FROM activations WHERE previous_key_id = OLD.key_id)
        WHEN 'destroying' THEN OLD.state IN ('recovery_required', 'staged', 'retired')
          AND NEW.key_id IN (SELECT key_id FROM destructions)
        WHEN 'destroyed' THEN OLD.state = 'destroying'
          AND NEW.key_id IN (SELECT key_id FROM destructions WHERE proof IS NOT NULL)
        ELSE false END`,
    ),

    table(
      "activations",
      `generation INTEGER PRIMARY KEY,
      key_id TEXT NOT NULL UNIQUE REFERENCES keys,
      previous_key_id TEXT UNIQUE REFERENCES keys,
      digest TEXT NOT NULL,
      backup_proof TEXT NOT NULL,
      at INTEGER NOT NULL`,
    ),
    appendOnly(dialect, "activations"),
    refuse(
      "activation_does_not_match_the_catalog",
      "INSERT ON activations",
      `NEW.generation <> 1 + (SELECT count(*) FROM activations)
      OR NEW.previous_key_id IS DISTINCT FROM (SELECT key_id FROM keys WHERE state = 'active')
      OR NOT EXISTS (SELECT 1 FROM keys WHERE key_id = NEW.key_id AND state = 'staged'
        AND digest = NEW.digest AND backup_proof = NEW.backup_proof)`,
    ),
    after(
      "apply_activation",
      "INSERT ON activations",
      `UPDATE keys SET state = 'retired', retired_at = NEW.at WHERE key_id = NEW.previous_key_id;
      UPDATE keys SET state = 'active', generation = NEW.generation, activated_at = NEW.at
        WHERE key_id = NEW.key_id;`,
    ),

    table(
      "destructions",
      `key_id TEXT PRIMARY KEY REFERENCES keys,
      terms TEXT NOT NULL,
      prepared_at INTEGER NOT NULL,
      completed_at INTEGER,
      proof TEXT,
      CHECK ((completed_at IS NULL) = (proof IS NULL))`,
    ),
    "CREATE UNIQUE INDEX one_open_destruction ON destructions ((proof IS NULL)) WHERE proof IS NULL;",
    permanent(dialect, "destructions"),
    refuse(
      "destructions_complete_once",
      "UPDATE ON destructions",
      `OLD.proof IS NOT NULL OR NEW.proof IS NULL
      OR (NEW.key_id, NEW.terms, NEW.prepared_at) <> (OLD.key_id, OLD.terms, OLD.prepared_at)`,
    ),
    after(
      "apply_preparation",
      "INSERT ON destructions",
      "UPDATE keys SET state = 'destroying' WHERE key_id = NEW.key_id;",
    ),
    after(
      "apply_completion",
      "UPDATE ON destructions",
      "UPDATE keys SET state = 'destroyed' WHERE key_id = NEW.key_id;",
    ),
  ];
}
