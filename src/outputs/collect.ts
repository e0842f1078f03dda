import { type Caller, type Done, type Journal, mutate, type Store } from "../core/mutation.ts";
import { DAY, formatInstant } from "../core/time.ts";

export interface CollectionTx extends Journal {
  /** Outputs that had expired by then and have no hold, oldest first. Held ones take no room. */
  expired(at: number, limit: number): Promise<string[]>;
  /** Swaps each for a tombstone, unless it was held meanwhile, and counts them. */
  remove(outputIds: string[]): Promise<number>;
}

/** One page, on the store's clock. */
export function collectOutputs(
  store: Store<CollectionTx>,
  caller: Caller,
  limit: number,
): Promise<Done<{ removed: number; more: boolean; at: string }>> {
  const action = "output.collect";
  return mutate(store, { caller, operation: action, request: { limit } }, async (tx, now) => {
    const found = await tx.expired(now, limit + 1);
    const removed = await tx.remove(found.slice(0, limit));
    const result = { removed, more: found.length > limit, at: formatInstant(now) };
    // Seals are not audited. An event now and then keeps the clock believed where nothing else happens.
    const quiet = now - ((await tx.clock()).mark ?? now) > 30 * DAY;
    return { result, events: removed > 0 || quiet ? [{ action, detail: { removed } }] : [] };
  });
}
