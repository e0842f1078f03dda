/** Deleting the stages that no delivery needs. An orphan gets a tombstone first. @module */
import type { Caller } from "../../core/ledger/mutation.ts";
import { authorizeDiscard, needsStage } from "../../core/rollover/stages.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { idsBefore } from "../../platform/ids.ts";
import { fillFrom, forEachItem, type Page } from "../../platform/page.ts";
import { type DeliveryHome, MOST_STAGES } from "./delivery.ts";

export interface CleanupRequest {
  /** These stages alone, whatever their age, and with no inventory. */
  ids: string[];
  /** A younger orphan is left alone, because its delivery may be about to commit. */
  olderThan: number;
  only?: "authorize" | "finish";
  limit: number;
}

export interface Cleaned {
  stageId: string;
  /** `committed`: its delivery was committed before the tombstone could be, so the stage stays. */
  action: "authorized" | "committed" | "deleted";
}

/** Commits a page of tombstones, then deletes a page of stages. `only` picks one of the two. */
export async function cleanUp(
  home: DeliveryHome,
  caller: Caller,
  { ids, olderThan, only, limit }: CleanupRequest,
): Promise<Page<Cleaned> & { more: boolean }> {
  const transports = home.transports();
  const listed = await forEachItem(transports.map(({ name }) => name), async (name) => {
    const transport = transports.find((one) => one.name === name)!;
    if (ids.length === 0) return transport.inventory();
    return (await Array.fromAsync(ids, transport.find)).filter((stage) => !!stage);
  });
  if (listed.done.some(({ length }) => length > MOST_STAGES)) throw inventoryFull();
  const stages = listed.done.flat();

  const survey = () =>
    home.store.read(async (tx) => {
      const young = idsBefore((await tx.clock()).now - olderThan);
      const [orphans, spent]: string[][] = [[], []];
      for (const { rolloverId } of stages) {
        const rollover = await tx.rollovers.get(rolloverId);
        const isSpent = rollover
          ? !needsStage(rollover)
          : await tx.rollovers.isDiscarded(rolloverId);
        if (isSpent) spent.push(rolloverId);
        else if (!rollover && (ids.length > 0 || rolloverId < young)) orphans.push(rolloverId);
      }
      return { orphans, spent };
    });
  const pageOf = (ids: string[], work: (id: string) => Promise<Cleaned["action"]>) =>
    fillFrom(
      limit,
      [...new Set(ids)].sort(),
      async (stageId) => ({ stageId, action: await work(stageId) }),
    );

  const authorized = await pageOf(
    only === "finish" ? [] : (await survey()).orphans,
    (id) => authorizeDiscard(home.store, caller, id),
  );
  // A crash here leaves stages that can never be committed, for the next run to delete.
  const deleted = await pageOf(only === "authorize" ? [] : (await survey()).spent, async (id) => {
    await stages.find(({ rolloverId }) => rolloverId === id)!.remove();
    return "deleted";
  });
  return {
    done: [...authorized.done, ...deleted.done],
    failed: [...listed.failed, ...authorized.failed, ...deleted.failed],
    more: authorized.more || deleted.more,
  };
}

function inventoryFull(): PeppermillError {
  return new PeppermillError(
    "inventory_full",
    `There are over ${MOST_STAGES} stages, so nothing was cleaned up.`,
    "List them yourself, and name them with `peppermill-deliver cleanup --stage ID`. It deletes " +
      "none that a delivery needs.",
  );
}
