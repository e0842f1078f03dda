/** Long work in short transactions, so that a revocation never waits for more than one. @module */
import { pause } from "../../platform/time.ts";
import type { Store } from "../ledger/mutation.ts";

/** A transaction takes on no more work after this many milliseconds. */
const LONGEST_PIECE = 400;

/** The pause after each transaction is longer than a waiting writer's pause between two tries. */
const GAP = 12;

/** How many rows are handled between two looks at the time. */
export const STRIDE = 500;

export type HasTime = () => boolean;

/** Runs one transaction, which goes on only while it `hasTime`, and then lets other writers in. */
export async function writePiece<Tx, T>(
  store: Store<Tx>,
  work: (tx: Tx, hasTime: HasTime) => Promise<T>,
): Promise<T> {
  const result = await store.write((tx) => {
    const deadline = performance.now() + LONGEST_PIECE;
    return work(tx, () => performance.now() < deadline);
  });
  await pause(GAP);
  return result;
}
