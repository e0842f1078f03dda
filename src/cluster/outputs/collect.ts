import { provenTime, unwitnessed } from "../../core/ledger/clock.ts";
import {
  type Caller,
  type Done,
  type Ledger,
  mutate,
  step,
  type Store,
} from "../../core/ledger/mutation.ts";
import { formatInstant } from "../../platform/time.ts";

export interface CollectionTx extends Ledger {
  /** Outputs that had expired by then and have no hold, oldest first.  */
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

/** Removes what has expired by witnessed time. Each page is a mutation, so a crash loses only one. */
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
  const action = "output.collect";
  const { limit } = request;
  return mutate(store, { caller, operation: action, request }, async (tx, now) => {
    const clock = await tx.clock();
    const found = await tx.expired(provenTime(clock), limit + 1);
    // Outputs that have expired only by unwitnessed time fail the run, or they would pile up unseen.
    if (found.length === 0 && (await tx.expired(now, 1)).length > 0) throw unwitnessed(clock);
    const removed = await tx.remove(found.slice(0, limit));
    const result = { removed, more: found.length > limit, at: formatInstant(now) };
    return { result, events: removed > 0 ? [{ action, detail: { removed } }] : [] };
  });
}
