import { appendOnly, type Dialect, permanent } from "./dialect.ts";

export function handovers(dialect: Dialect): string[] {
  const { table, refuse, after } = dialect;
  return [
    // Current state; once compacted, the tombstone.
    table(
      "handovers",
      `handover_id TEXT PRIMARY KEY,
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
      compacted_at INTEGER CHECK (compacted_at IS NULL OR closed_at IS NOT NULL)`,
    ),
    `CREATE UNIQUE INDEX one_open_rollover ON handovers (predecessor_id) WHERE closed_at IS NULL;
    CREATE INDEX handovers_by_state ON handovers (state, handover_id);
    CREATE INDEX handovers_by_key ON handovers (key_id, acknowledged_at);
    CREATE INDEX handovers_by_predecessor_key ON handovers (predecessor_key_id, acknowledged_at);
    CREATE INDEX uncompacted_handovers ON handovers (closed_at) WHERE compacted_at IS NULL;`,
    permanent(dialect, "handovers"),
    refuse(
      "handovers_keep_their_terms",
      `UPDATE OF handover_id, courier, subject, credential_id, key_id, predecessor_id,
      predecessor_key_id, fingerprint, overlap, created_at ON handovers`,
    ),
    refuse(
      "handovers_only_move_forward",
      "UPDATE OF state ON handovers",
      `NOT CASE NEW.state
        WHEN 'published' THEN OLD.state = 'committed'
        WHEN 'acknowledged' THEN OLD.state IN ('committed', 'published')
        WHEN 'recalled' THEN OLD.state IN ('committed', 'published', 'acknowledged')
        WHEN 'completed' THEN OLD.state = 'acknowledged'
        WHEN 'aborted' THEN OLD.closed_at IS NULL
        ELSE false END`,
    ),

    // Tombstones of stages that will never be committed.
    table("discarded_stages", "handover_id TEXT PRIMARY KEY, at INTEGER NOT NULL"),
    appendOnly(dialect, "discarded_stages"),
    refuse(
      "discarded_stages_cannot_be_committed",
      "INSERT ON handovers",
      "EXISTS (SELECT 1 FROM discarded_stages WHERE handover_id = NEW.handover_id)",
    ),
    refuse(
      "committed_stages_cannot_be_discarded",
      "INSERT ON discarded_stages",
      "EXISTS (SELECT 1 FROM handovers WHERE handover_id = NEW.handover_id)",
    ),

    table(
      "handover_steps",
      `handover_id TEXT NOT NULL REFERENCES handovers,
      state TEXT NOT NULL,
      at INTEGER NOT NULL,
      digest TEXT,
      PRIMARY KEY (handover_id, state)`,
    ),
    refuse("handover_steps_cannot_be_changed", "UPDATE ON handover_steps"),
    refuse(
      "handover_steps_go_only_by_compaction",
      "DELETE ON handover_steps",
      "(SELECT compacted_at FROM handovers WHERE handover_id = OLD.handover_id) IS NULL",
    ),
    after(
      "apply_step",
      "INSERT ON handover_steps",
      `UPDATE handovers SET state = NEW.state,
        acknowledged_at = CASE NEW.state WHEN 'acknowledged' THEN NEW.at ELSE acknowledged_at END,
        recalled_at = CASE NEW.state WHEN 'recalled' THEN NEW.at ELSE recalled_at END,
        closed_at = CASE WHEN NEW.state IN ('completed', 'aborted') THEN NEW.at END
      WHERE handover_id = NEW.handover_id AND NEW.state <> 'committed';`,
    ),
    after(
      "apply_compaction",
      "UPDATE OF compacted_at ON handovers",
      "DELETE FROM handover_steps WHERE handover_id = NEW.handover_id;",
    ),
  ];
}
