/** Stages that no delivery needs. An orphan's tombstone is committed before anything deletes it. @module */
import type { Caller } from "../../core/ledger/mutation.ts";
import { authorizeDiscard } from "../../core/rollover/settle.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { idsBefore } from "../../platform/ids.ts";
import { fillFrom, forEachItem, type Page } from "../../platform/page.ts";
import { type DeliveryHome, MOST_STAGES } from "./delivery.ts";

export interface CleanupRequest {
  /** These stages alone, whatever their age, and with no inventory. */
  ids: string[];
  /** A younger orphan may be about to be committed, which discarding it would make fail. */
  olderThan: number;
  only?: "authorize" | "finish";
  limit: number;
}

export interface Cleaned {
  stageId: string;
  /** `committed`: its delivery came first. */
  action: "authorized" | "committed" | "deleted";
}

/** A page of tombstones, then a page of deletions. Each can be run without the other. */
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
          ? rollover.closedAt !== null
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
    async (id) => await authorizeDiscard(home.store, caller, id) ? "authorized" : "committed",
  );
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
