/** Finishing deliveries: publish what a crash left, revoke what was replaced, or abort. @module */
import { PeppermillError } from "../core/errors.ts";
import { bestTime, type Caller, type Done, mutate, step, trustedTime } from "../core/mutation.ts";
import { fillFrom, type Page } from "../core/page.ts";
import { isLive, requireCredential } from "../credentials/credential.ts";
import { completion, requireSuperseded } from "../handover/finish.ts";
import { deliveryDigest, fingerprintOf, inTransit } from "../handover/handover.ts";
import { advance, settle, withdraw } from "../handover/settle.ts";
import { dueAt } from "../handover/view.ts";
import { TargetCourier } from "./courier.ts";
import {
  type Delivery,
  type DeliveryHome,
  MOST_OPEN,
  ownTransport,
  requireDelivery,
} from "./delivery.ts";
import { type DeliveryView, view } from "./view.ts";

export interface Recovered extends Page<DeliveryView> {
  more: boolean;
  /** Open, and waiting for their Workers or for their overlap to end. */
  waiting: DeliveryView[];
}

export function courierOf(home: DeliveryHome, delivery: Delivery): TargetCourier {
  const transport = ownTransport(home, delivery);
  const { target, generation, predecessorId } = delivery;
  if (transport) return new TargetCourier(transport, target, generation, !!predecessorId);
  throw new PeppermillError(
    "wrong_state",
    `Delivery ${delivery.handoverId} is by ${delivery.courier}, which is not this one.`,
    "Run the command where its stages are. If those are gone, run " +
      `\`peppermill credential revoke ${delivery.credentialId}\`, and then abort it here.`,
  );
}

/** One page of this process's transports. Those that only wait take no room in it. */
export async function recover(
  home: DeliveryHome,
  caller: Caller,
  limit: number,
): Promise<Recovered> {
  const couriers = home.transports().map(({ name }) => name);
  const { open, now } = await home.store.read(async (tx) => {
    const lists = couriers.map((courier) => tx.deliveries.open({ courier, limit: MOST_OPEN }));
    return { open: (await Promise.all(lists)).flat(), now: await trustedTime(tx) };
  });
  // A recall may not have put the old token back yet, so it is never left to wait.
  const waits = (one: Delivery) =>
    one.state === "published" || (one.state === "acknowledged" && dueAt(one)! > now);
  const ids = open.filter((one) => !waits(one)).map(({ handoverId }) => handoverId).sort();
  const page = await fillFrom(
    limit,
    ids,
    (id) => moveOn(home, step(caller, id), open.find(({ handoverId }) => handoverId === id)!),
  );
  return { ...page, waiting: open.filter(waits).map(view) };
}

async function moveOn(
  home: DeliveryHome,
  caller: Caller,
  delivery: Delivery,
): Promise<DeliveryView> {
  const { handoverId: deliveryId, target, generation } = delivery;
  const courier = courierOf(home, delivery);
  if (delivery.state !== "acknowledged") {
    await settle({ ...home, courier }, caller, deliveryId);
    return view(await home.store.read((tx) => requireDelivery(tx, deliveryId)));
  }
  // An abort needs the old token in the stage.
  await home.store.read(async (tx) =>
    requireSuperseded(tx, home.keyring, delivery, await trustedTime(tx))
  );
  // One replica can be observed before a crashed delivery has restarted the others.
  if (!delivery.published) await courier.transport.roll?.(target, generation);
  // The stage goes first, because nothing looks at a closed delivery again.
  await courier.discard(deliveryId);
  const mutation = { caller, operation: "delivery.complete", request: { deliveryId }, pure: true };
  const { status: _, mutationId: __, ...done } = await mutate(
    home.store,
    mutation,
    async (tx, now) => {
      const events = await completion(tx, home.keyring, await requireDelivery(tx, deliveryId), now);
      return { result: view(await requireDelivery(tx, deliveryId)), events };
    },
  );
  return done;
}

/** Puts the old token back, and revokes the new one once the overlap has passed. */
export async function abortDelivery(
  home: DeliveryHome,
  caller: Caller,
  deliveryId: string,
): Promise<Done<DeliveryView>> {
  const [delivery, ended, oldEnded] = await home.store.read(async (tx) => {
    const delivery = await requireDelivery(tx, deliveryId);
    const hasEnded = async (id: string | null) =>
      !!id && !isLive(await requireCredential(tx, id), await bestTime(tx));
    return [
      delivery,
      await hasEnded(delivery.credentialId),
      await hasEnded(delivery.predecessorId),
    ] as const;
  });
  // Once the new credential has ended, nobody can be cut off, so even a lost target can be closed.
  const courier = ended && !ownTransport(home, delivery) ? undefined : courierOf(home, delivery);
  if (!ended) await requireRestorable(courier!, delivery, oldEnded);

  const mutation = { caller, operation: "delivery.abort", request: { deliveryId }, pure: true };
  const done = await mutate(home.store, mutation, async (tx, now) => {
    const current = await requireDelivery(tx, deliveryId);
    const { state, credentialId } = current;
    if (state === "completed" || (state === "acknowledged" && !ended)) {
      throw new PeppermillError(
        "wrong_state",
        `The Worker already uses the token of delivery ${deliveryId}.`,
        `Rotate it again; or to cut it off, run \`peppermill credential revoke ${credentialId}\`.`,
      );
    }
    if (state === "aborted" || (state === "recalled" && courier)) return { result: {}, events: [] };
    const events = courier
      ? [await advance(tx, current, "recalled", now)]
      : await withdraw(tx, current, now);
    return { result: {}, events };
  }, bestTime);
  if (courier) {
    await settle({ ...home, courier }, { ...caller, mutation: done.mutationId }, deliveryId);
  }
  return { ...done, ...view(await home.store.read((tx) => requireDelivery(tx, deliveryId))) };
}

/** A published rotation needs an old token that works, and its stage to put that back from. */
async function requireRestorable(
  courier: TargetCourier,
  delivery: Delivery,
  oldEnded: boolean,
): Promise<void> {
  const { handoverId, predecessorId, credentialId, fingerprint } = delivery;
  if (!predecessorId || !inTransit(delivery)) return;
  if (!oldEnded && await courier.hasParcel(handoverId)) return;
  if (fingerprintOf(deliveryDigest(await courier.read(handoverId) ?? "")) !== fingerprint) return;
  throw new PeppermillError(
    "wrong_state",
    `The Worker may have the token of delivery ${handoverId}, and there is no old one to put back.`,
    `Restart the Worker, so that it uses the new one. To abort even so, first run ` +
      `\`peppermill credential revoke ${credentialId}\`.`,
  );
}
