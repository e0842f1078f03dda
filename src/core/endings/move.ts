/** Moving an edge home into a cluster: the export shuts the home, so that only one of the two answers. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { lastEvent } from "../ledger/audit.ts";
import { type Caller, type Done, end, type Store } from "../ledger/mutation.ts";
import type { EndingsFolder, EndingsTx } from "./entry.ts";

const MOVE = "database.move";

/** Shuts the home, if its last event is still `head`, and gives the name of the move. */
export async function shut(store: Store<EndingsTx>, caller: Caller, head: number): Promise<string> {
  const { move } = await end(store, { caller, operation: MOVE, request: {} }, async (tx) => {
    if (tx.state() === "moved") return { result: { move: await lastMove(tx) }, events: [] };
    if (await tx.endings.head() !== head) {
      throw new PeppermillError(
        "conflict",
        "The home was changed during the export, so the export was left unfinished.",
        "The home still answers. Stop whatever changes it, and run the command again.",
      );
    }
    await tx.endings.setState("moved");
    const result = { move: `${await tx.endings.home()}/${newId()}` };
    return { result, events: [{ action: MOVE, detail: result }] };
  });
  return move;
}

/** Opens the home again, unless a cluster's journal shows that its export was imported. */
export function cancelMove(
  store: Store<EndingsTx>,
  folder: EndingsFolder,
  caller: Caller,
): Promise<Done<{ move: string | null }>> {
  const action = "database.move_cancel";
  const mutation = { caller, operation: action, request: {} };
  return end<EndingsTx, { move: string | null }>(store, mutation, async (tx) => {
    if (tx.state() !== "moved") return { result: { move: null }, events: [] };
    const move = await lastMove(tx);
    const cluster = folder.homes().find((home) =>
      folder.read(home)?.entries.some((one) =>
        one.action === "edge.import" && one.detail?.move === move
      )
    );
    if (cluster) {
      throw new PeppermillError(
        "wrong_state",
        "A cluster has imported this home, and what it has revoked since would work again here.",
        `Use the cluster. Only if it is gone for good, delete ${folder.path}/${cluster} and run this again.`,
      );
    }
    await tx.endings.setState("serving");
    return { result: { move }, events: [{ action, detail: { move } }] };
  });
}

/** Refuses an export whose home has been taken back since, as far as this machine can tell. */
export function requireStillMoved(folder: EndingsFolder, move: string): void {
  const last = folder.read(move.split("/")[0])?.entries
    .findLast(({ action }) => action.startsWith(MOVE));
  // Names sort by time. A later move than the journal knows is one whose entry could not be written.
  if (!last || move > last.detail!.move!) return;
  if (last.action === MOVE && move === last.detail!.move) return;
  throw new PeppermillError(
    "conflict",
    "The home that made this export has been taken back since, and may have changed.",
    "Nothing was imported. Export it again.",
  );
}

async function lastMove(tx: EndingsTx): Promise<string> {
  return (await lastEvent(tx, MOVE))!.detail!.move as string;
}
