/** When a stage may be deleted, in the outbox and for a Worker alike. @module */
import { newId } from "../../platform/ids.ts";
import { auditAs, bestTime, type Caller, PURE, type Store } from "../ledger/mutation.ts";
import { inTransit, isDelivery, type Rollover, type RolloverTx } from "./rollover.ts";

/** A delivery keeps its stage until it is closed, because a recall needs the old token in it. */
export function needsStage(rollover: Rollover): boolean {
  return isDelivery(rollover) ? rollover.closedAt === null : inTransit(rollover);
}

/**
 * A stage that has no rollover may be about to get one. So it is deleted only after a tombstone,
 * which makes that commit fail. If the commit came first, no tombstone is written.
 */
export function authorizeDiscard(
  store: Store<RolloverTx>,
  caller: Caller,
  rolloverId: string,
): Promise<"authorized" | "committed"> {
  return store.write(async (tx) => {
    if (await tx.rollovers.get(rolloverId)) return "committed";
    if (await tx.rollovers.isDiscarded(rolloverId)) return "authorized";
    const now = await bestTime(tx);
    await tx.rollovers.discard(rolloverId, now);
    const audit = auditAs(tx, caller, now, caller.mutation ?? newId());
    await audit([{ action: "stage.discard", detail: { rolloverId } }]);
    return "authorized";
  }, PURE);
}
