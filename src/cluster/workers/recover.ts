/** Finishing open deliveries: publish what a crash left, revoke what was replaced, or recall. @module */
import { type Caller, mutate, step, trustedTime } from "../../core/ledger/mutation.ts";
import { completion } from "../../core/rollover/finish.ts";
import {
  hasEnded,
  type Pair,
  pairOf,
  pairsOf,
  requireReplacement,
} from "../../core/rollover/pair.ts";
import { isDue } from "../../core/rollover/rollover.ts";
import { commitStep, giveUp } from "../../core/rollover/steps.ts";
import { fillFrom, type Page } from "../../platform/page.ts";
import {
  type Delivery,
  type DeliveryHome,
  loadDelivery,
  MOST_OPEN,
  requireDelivery,
} from "./delivery.ts";
import { destinationOf } from "./destination.ts";
import { reconcileDelivery } from "./recall.ts";
import { type DeliveryView, view } from "./view.ts";

export interface Recovered extends Page<DeliveryView> {
  more: boolean;
  /** Open, and waiting for their Workers or for their overlap to end. */
  waiting: DeliveryView[];
}

/** Takes a page of the deliveries of this process's transports. Those that only wait do not count. */
export async function recover(
  home: DeliveryHome,
  caller: Caller,
  limit: number,
): Promise<Recovered> {
  const names = home.transports().map(({ name }) => name);
  const open = await home.store.read(async (tx) => {
    await trustedTime(tx);
    const lists = names.map((destination) => tx.deliveries.open({ destination, limit: MOST_OPEN }));
    return pairsOf(tx, home.keyring, (await Promise.all(lists)).flat());
  });
  const ready = new Map(
    open.filter((pair) => !waits(pair)).map(({ rollover }) => [rollover.rolloverId, rollover]),
  );
  const recoverId = (id: string) => recoverOne(home, step(caller, id), ready.get(id)!);
  const page = await fillFrom(limit, [...ready.keys()].sort(), recoverId);
  return { ...page, waiting: open.filter(waits).map(({ rollover }) => view(rollover)) };
}

/** A recall may not have put the old token back yet, so it is never left to wait. */
function waits({ rollover, successor, evidence }: Pair): boolean {
  if (hasEnded(successor)) return false;
  const { state } = rollover;
  return state === "published" || (state === "acknowledged" && !isDue(rollover, evidence.clock));
}

async function recoverOne(
  home: DeliveryHome,
  caller: Caller,
  delivery: Delivery,
): Promise<DeliveryView> {
  const { rolloverId: deliveryId, state } = delivery;
  const destination = destinationOf(home, delivery);
  const pair = await home.store.read((tx) => pairOf(tx, home.keyring, delivery));
  const ended = hasEnded(pair.successor);
  if (ended && state !== "recalled") {
    await commitStep(home, caller, delivery, (tx, _, now) => giveUp(tx, delivery, now));
  }
  if (ended || state !== "acknowledged") {
    await reconcileDelivery({ ...home, destination }, caller, deliveryId);
    return view(await loadDelivery(home, deliveryId));
  }

  // The delivery is due. This check comes while the stage still has the old token for an abort.
  requireReplacement(pair);
  // One replica can open a session although a crash kept the delivery from restarting the others.
  if (!delivery.published) await destination.restart("publish");
  // The stage is deleted before the commit, because `recover` never returns to a closed delivery.
  await destination.discard(deliveryId);
  const mutation = { caller, operation: "delivery.complete", request: { deliveryId }, pure: true };
  const done = await mutate(home.store, mutation, async (tx, now) => {
    const events = await completion(tx, home.keyring, await requireDelivery(tx, deliveryId), now);
    return { result: view(await requireDelivery(tx, deliveryId)), events };
  });
  const { status: _status, mutationId: _mutationId, ...completed } = done;
  return completed;
}
