import {
  type Caller,
  type Done,
  type Journal,
  mutate,
  step,
  type Store,
} from "../core/mutation.ts";
import { DAY, formatInstant } from "../core/time.ts";

export interface CollectionTx extends Journal {
  /** Outputs that had expired by then and have no hold, oldest first. Held ones take no room. */
  expired(at: number, limit: number): Promise<string[]>;
  /** Swaps each for a tombstone, unless it was held meanwhile, and counts them. */
  remove(outputIds: string[]): Promise<number>;
}

interface Bounds {
  /** The size of a page. */
  limit: number;
  pages: number;
}

type Collected = Done<{ removed: number; more: boolean; at: string }>;

/** On the store's clock. Each page is a mutation of its own, so a run that is cut off loses one. */
export async function collectOutputs(
  store: Store<CollectionTx>,
  caller: Caller,
  bounds: Bounds,
): Promise<Collected> {
  const total = await collectPage(store, caller, bounds);
  for (let page = 1; page < bounds.pages && total.more; page++) {
    const { status, removed, more } = await collectPage(store, step(caller, page), bounds);
    if (status === "created") total.status = status;
    total.removed += removed;
    total.more = more;
  }
  return total;
}

function collectPage(
  store: Store<CollectionTx>,
  caller: Caller,
  request: Bounds,
): Promise<Collected> {
  const [action, { limit }] = ["output.collect", request];
  return mutate(store, { caller, operation: action, request }, async (tx, now) => {
    const found = await tx.expired(now, limit + 1);
    const removed = await tx.remove(found.slice(0, limit));
    const result = { removed, more: found.length > limit, at: formatInstant(now) };
    // Seals are not audited. An event now and then keeps the clock believed where nothing else happens.
    const quiet = now - ((await tx.clock()).mark ?? now) > 30 * DAY;
    return { result, events: removed > 0 || quiet ? [{ action, detail: { removed } }] : [] };
  });
}
