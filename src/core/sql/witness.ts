import type { Witness } from "../ledger/clock.ts";
import { type Query, sql } from "./query.ts";

/** A record of witnessed time is packed as these numbers with spaces between them, wherever it is. */
const FIELDS = ["witnessed", "seen", "since", "assumed", "confirmations"] as const;

export const PACKED_WITNESS = `(SELECT concat_ws(' ', ${FIELDS.join(", ")}) FROM witness)`;

export function witnessFields(record: Witness): number[] {
  return FIELDS.map((name) => record[name]);
}

export function unpackWitness(packed: string | null | undefined): Witness | undefined {
  if (!packed) return undefined;
  const [witnessed, seen, since, assumed, confirmations] = packed.split(" ").map(Number);
  return { witnessed, seen, since, assumed, confirmations };
}

/** Stores the record, unless one from a later confirmation is there. */
export function saveWitness({ witnessed, seen, since, assumed, confirmations }: Witness): Query {
  return sql`INSERT INTO witness SELECT 1, ${witnessed}, ${seen}, ${since}, ${assumed}, ${confirmations}
    WHERE true ON CONFLICT (one) DO UPDATE SET witnessed = excluded.witnessed, seen = excluded.seen,
      since = excluded.since, assumed = excluded.assumed, confirmations = excluded.confirmations
    WHERE excluded.confirmations >= witness.confirmations`;
}
