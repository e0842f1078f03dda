/** Making a destination agree with the database, after a commit or after a crash. @module */
import type { Caller } from "../ledger/mutation.ts";
import { hasEnded, pairOf, requireKnown, works } from "./pair.ts";
import {
  carries,
  type Destination,
  isDelivery,
  type Rollover,
  type RolloverHome,
  type RolloverTx,
} from "./rollover.ts";
import { authorizeDiscard, needsStage } from "./stages.ts";
import { advance, commitStep, giveUp } from "./steps.ts";

/**
 * `aborted`: the token had ended, or was lost, before it was published. `kept`: its file is gone,
 * and its holder may have no other token. `cleaned`: plaintext was deleted.
 */
export type Reconciled = "published" | "aborted" | "kept" | "cleaned" | "none";

/**
 * Publishes a committed token, and deletes a stage that is not needed. Other processes may be doing
 * the same, or aborting the rollover.
 */
export async function reconcile(
  home: RolloverHome<RolloverTx, Destination>,
  caller: Caller,
  rolloverId: string,
): Promise<Reconciled> {
  const { store, keyring, destination } = home;
  const load = () => store.read((tx) => tx.rollovers.get(rolloverId));
  async function cleanUp(rollover: Rollover | undefined): Promise<Reconciled> {
    if (rollover && needsStage(rollover)) return "none";
    await destination.discard(rolloverId);
    return "cleaned";
  }

  let rollover = await load();
  if (!rollover && await authorizeDiscard(store, caller, rolloverId) === "committed") {
    rollover = await load();
  }
  if (rollover?.state !== "committed") return cleanUp(rollover);

  const intact = carries(rollover, await destination.read(rolloverId));
  const { successor } = await store.read((tx) => pairOf(tx, keyring, rollover));
  if (intact && !hasEnded(successor)) {
    // A delivery overwrites the Worker's token, so the new one must be known to work.
    if (isDelivery(rollover)) requireKnown(successor);
    await destination.publish(rolloverId);
  }
  // A crash here leaves the rollover committed. Publishing its token again changes nothing.
  const after = await commitStep(home, caller, rollover, (tx, pair, now) => {
    // A file that is gone from the outbox may be with its holder, and be all that they have.
    const isLost = !intact && (isDelivery(rollover) || works(pair.predecessor));
    if (isLost || hasEnded(pair.successor)) return giveUp(tx, rollover, now);
    return advance(tx, rollover, "published", now);
  });
  // A crash here may leave a stage that nothing needs, for `resume` or `cleanup` to delete.
  await cleanUp(after);
  if (after.state === "aborted" || after.state === "recalled") return "aborted";
  return intact ? "published" : "kept";
}
