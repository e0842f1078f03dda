import type { GcTx } from "../keys/destroy.ts";
import type { CompactionTx } from "../rollover/compact.ts";
import { destructions } from "./destructions.ts";
import { catalog, references } from "./keys.ts";
import { ledger } from "./ledger.ts";
import { column, type Connection, run, sql } from "./query.ts";

export type GcPorts = GcTx & CompactionTx;

/** Every port of the GC, over one transaction. */
export function gcPorts(db: Connection): GcPorts {
  return {
    ...ledger(db),
    keys: catalog(db),
    references: (keyId, now) => references(db, keyId, now),
    destructions: destructions(db, "destructions"),
    compaction: {
      closedBefore: (at, limit) =>
        column(
          db,
          sql`SELECT handover_id FROM handovers WHERE compacted_at IS NULL AND closed_at <= ${at}
            ORDER BY closed_at LIMIT ${limit}`,
        ),
      compact: (ids, at) =>
        run(db, sql`UPDATE handovers SET compacted_at = ${at} WHERE handover_id IN ${ids}`),
    },
  };
}
