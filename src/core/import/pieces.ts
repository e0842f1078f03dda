/** Long work in short transactions, so that a revocation never waits for more than one. @module */
import { pause } from "../../platform/time.ts";
import type { Store } from "../ledger/mutation.ts";

/** A transaction takes on no more work after this many milliseconds. */
const PIECE = 400;

/** Longer than the time between two tries of a writer that waits for SQLite's lock. */
const GAP = 12;

/** How many rows are handled between two looks at the time. */
export const STRIDE = 500;

/** Runs one transaction, which goes on only while it `hasTime`, and then lets other writers in. */
export async function writePiece<Tx, T>(
  store: Store<Tx>,
  work: (tx: Tx, hasTime: () => boolean) => Promise<T>,
): Promise<T> {
  const result = await store.write((tx) => {
    const deadline = performance.now() + PIECE;
    return work(tx, () => performance.now() < deadline);
  });
  await pause(GAP);
  return result;
}
