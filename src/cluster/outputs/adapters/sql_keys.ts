import { destructions } from "../../../core/sql/destructions.ts";
import { ledger } from "../../../core/sql/ledger.ts";
import { and, type Connection, first, run, sql } from "../../../core/sql/query.ts";
import type { OutputKeyTx } from "../keys.ts";

export function outputKeyPorts(db: Connection): OutputKeyTx {
  return {
    ...ledger(db),
    // A scheduled deletion takes days, so one that is open holds up no other.
    destructions: {
      ...destructions(db, "output_destructions"),
      open: () => Promise.resolve(undefined),
    },
    outputKeys: {
      list: ({ keyId, state, after, limit }) =>
        db.all(sql`SELECT * FROM output_keys WHERE true
          ${and`key_id = ${keyId}`} ${and`state = ${state}`} ${and`key_id > ${after}`} ORDER BY key_id LIMIT ${limit}`),
      add: (key) => db.insert("output_keys", ["keyId", "authority", "state", "createdAt"], [key]),
      setState: (keyId, state) =>
        run(db, sql`UPDATE output_keys SET state = ${state} WHERE key_id = ${keyId}`),
      lock: (keyId) => run(db, sql`SELECT pg_advisory_xact_lock(hashtext(${keyId}), 1)`),
      isUsed: async (keyId) =>
        !!await first(db, sql`SELECT 1 FROM outputs WHERE key_id = ${keyId} LIMIT 1`),
    },
  };
}
