/** Noticing that the database is an older copy, which must not answer until it is restored. @module */
import { auditOwnEvent, lastEvent } from "../ledger/audit.ts";
import type { Store } from "../ledger/mutation.ts";
import { type EndingsTx, type Position, positionOf } from "./entry.ts";

/** Shuts the database if it is a restored dump, or lacks `known`, an event that was once committed. */
export async function shutIfRewound(
  store: Store<EndingsTx>,
  known: Position | undefined,
): Promise<void> {
  async function isBehind(tx: EndingsTx): Promise<boolean> {
    if (tx.state() !== "serving") return tx.state() === "copied";
    if (!known || await tx.endings.holds(known)) return false;
    // A later restore explains why the event is gone, and has replayed it.
    const restore = await lastEvent(tx, "database.restore");
    return !restore || restore.seq <= known.seq;
  }
  if (!await store.read(isBehind)) return;
  await (store.lenient ?? store).write(async (tx) => {
    if (!await isBehind(tx)) return;
    await tx.endings.setState("rewound", known?.seq ?? 0);
    const detail = { lacks: known && positionOf(known) };
    await auditOwnEvent(tx, { action: "database.rewind", detail });
  });
}
