import { provenTime } from "../ledger/clock.ts";
import { type Caller, type Done, type Ledger, mutate, type Store } from "../ledger/mutation.ts";

export interface CompactionTx extends Ledger {
  compaction: {
    /** Rollovers that closed before then and still have their steps. */
    closedBefore(at: number, limit: number): Promise<string[]>;
    /** Deletes the steps, and with them the digest of the token. The rollover's own row stays. */
    compact(rolloverIds: string[], at: number): Promise<void>;
  };
}

/** Compacts a page of old rollovers. What remains of them still answers replays. */
export function compactAcknowledgements(
  store: Store<CompactionTx>,
  caller: Caller,
  request: { retention: number; limit: number },
): Promise<Done<{ compacted: number; more: boolean }>> {
  const action = "acknowledgements.compact";
  return mutate(store, { caller, operation: action, request }, async (tx, now) => {
    const before = provenTime(await tx.clock()) - request.retention;
    const old = await tx.compaction.closedBefore(before, request.limit + 1);
    const ids = old.slice(0, request.limit);
    await tx.compaction.compact(ids, now);
    const result = { compacted: ids.length, more: old.length > ids.length };
    return {
      result,
      events: ids.length > 0 ? [{ action, detail: { compacted: ids.length } }] : [],
    };
  });
}
