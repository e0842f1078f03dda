/** Finding and finishing the outbox's rollovers that a crash left half done. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { fillFrom, type Page, SPARE } from "../../platform/page.ts";
import type { Caller } from "../ledger/mutation.ts";
import { reconcile, type Reconciled } from "./reconcile.ts";
import { OUTBOX, type RolloverHome } from "./rollover.ts";
import { needsStage } from "./stages.ts";

export interface Resumed {
  rolloverId: string;
  action: Reconciled;
}

export async function resume(
  home: RolloverHome,
  caller: Caller,
  limit: number,
): Promise<Page<Resumed> & { more: boolean }> {
  const { interrupted, unknown } = await surveyOutbox(home, limit + SPARE);
  return fillFrom(limit, [...unknown, ...interrupted], async (id) => {
    if (!unknown.includes(id)) return { rolloverId: id, action: await reconcile(home, caller, id) };
    throw new PeppermillError(
      "conflict",
      `${home.destination.address(id)} was published, and the database has no such rollover.`,
      "If the database was restored from before then, the token is not valid: delete the file.",
    );
  });
}

/** The IDs of what `resume` can finish, and of published tokens that the database does not know. */
export function surveyOutbox(
  { store, destination }: RolloverHome,
  limit: number,
): Promise<{ interrupted: string[]; unknown: string[] }> {
  // The files are listed before the database is read, so each published one has its row by then.
  const inventory = destination.inventory();
  return store.read(async (tx) => {
    const waiting = await tx.rollovers.list({ states: ["committed"], destination: OUTBOX, limit });
    const interrupted = new Set(waiting.map(({ rolloverId }) => rolloverId));
    const unknown: string[] = [];
    for (const { rolloverId, published } of inventory) {
      const rollover = await tx.rollovers.get(rolloverId);
      const isInOrder = rollover && rollover.state !== "committed" && needsStage(rollover);
      if (!rollover && published) unknown.push(rolloverId);
      else if (!isInOrder) interrupted.add(rolloverId);
    }
    return { interrupted: [...interrupted], unknown };
  });
}
