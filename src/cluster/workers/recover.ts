/** Finishing deliveries: publish what a crash left, revoke what was replaced, or abort. @module */
import {
  type Caller,
  type Done,
  end,
  mutate,
  step,
  trustedTime,
} from "../../core/ledger/mutation.ts";
import { completion, requireSuperseded } from "../../core/rollover/finish.ts";
import { hasEnded, type Pair, pairOf, pairsOf, requireFallback } from "../../core/rollover/pair.ts";
import { carries, inTransit, isDue } from "../../core/rollover/rollover.ts";
import { advance, moveFrom, withdraw } from "../../core/rollover/settle.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { fillFrom, type Page } from "../../platform/page.ts";
import { quote } from "../../platform/shell.ts";
import {
  type Delivery,
  type DeliveryHome,
  MOST_OPEN,
  ownTransport,
  requireDelivery,
} from "./delivery.ts";
import { TargetDestination } from "./destination.ts";
import { settleDelivery, tokenToPutBack } from "./recall.ts";
import { type DeliveryView, view } from "./view.ts";

const RESTART = "Restart the Worker, so that it uses the new one.";

export interface Recovered extends Page<DeliveryView> {
  more: boolean;
  /** Open, and waiting for their Workers or for their overlap to end. */
  waiting: DeliveryView[];
}

export function destinationOf(home: DeliveryHome, delivery: Delivery): TargetDestination {
  const transport = ownTransport(home, delivery);
  const { target, generation, predecessorId } = delivery;
  if (transport) return new TargetDestination(transport, target, generation, !!predecessorId);
  throw new PeppermillError(
    "wrong_state",
    `Delivery ${delivery.rolloverId} is by ${delivery.destination}, which is not this one.`,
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
  const destinations = home.transports().map(({ name }) => name);
  const open = await home.store.read(async (tx) => {
    await trustedTime(tx);
    const lists = destinations.map((destination) =>
      tx.deliveries.open({ destination, limit: MOST_OPEN })
    );
    return pairsOf(tx, home.keyring, (await Promise.all(lists)).flat());
  });
  const deliveries = (waiting: boolean) =>
    open.filter((pair) => waits(pair) === waiting).map(({ rollover }) => rollover);
  const ready = new Map(deliveries(false).map((one) => [one.rolloverId, one]));
  const page = await fillFrom(
    limit,
    [...ready.keys()].sort(),
    (id) => moveOn(home, step(caller, id), ready.get(id)!),
  );
  return { ...page, waiting: deliveries(true).map(view) };
}

/** A recall may not have put the old token back yet, so it is never left to wait. */
function waits({ rollover, successor, evidence }: Pair): boolean {
  if (hasEnded(successor)) return false;
  const { state } = rollover;
  return state === "published" || (state === "acknowledged" && !isDue(rollover, evidence.clock));
}

async function moveOn(
  home: DeliveryHome,
  caller: Caller,
  delivery: Delivery,
): Promise<DeliveryView> {
  const { rolloverId: deliveryId, target, generation, state } = delivery;
  const destination = destinationOf(home, delivery);
  const pair = await home.store.read((tx) => pairOf(tx, home.keyring, delivery));
  const isDead = hasEnded(pair.successor);
  if (isDead && state !== "recalled") {
    await moveFrom(home, caller, delivery, async (tx, _, at) => [
      await advance(tx, delivery, "recalled", at),
    ]);
  }
  if (isDead || state !== "acknowledged") {
    await settleDelivery(home, caller, destination, deliveryId);
    return view(await home.store.read((tx) => requireDelivery(tx, deliveryId)));
  }
  // This comes before the stage is deleted, because an abort needs the old token in it.
  requireSuperseded(pair);
  // One replica can be observed before a crashed delivery has restarted the others.
  if (!delivery.published) await destination.transport.roll?.(target, generation);
  // The stage goes first, because nothing looks at a closed delivery again.
  await destination.discard(deliveryId);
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
  strict: DeliveryHome,
  caller: Caller,
  deliveryId: string,
): Promise<Done<DeliveryView>> {
  const home = { ...strict, store: strict.store.lenient ?? strict.store };
  const [pair] = await home.store.read(async (tx) =>
    pairsOf(tx, home.keyring, [await requireDelivery(tx, deliveryId)])
  );
  const [delivery, ended] = [pair.rollover, hasEnded(pair.successor)];
  // Once the new credential has ended, nobody can be cut off, so even a lost target can be closed.
  const destination = ended && !ownTransport(home, delivery)
    ? undefined
    : destinationOf(home, delivery);
  if (!ended && inTransit(delivery)) await requireRestorable(destination!, pair);

  const mutation = { caller, operation: "delivery.abort", request: { deliveryId }, pure: true };
  const done = await end(home.store, mutation, async (tx, now) => {
    const current = await requireDelivery(tx, deliveryId);
    const { state } = current;
    if (state === "completed" || (state === "acknowledged" && !ended)) throw inUse(current);
    if (state === "aborted" || (state === "recalled" && destination)) {
      return { result: {}, events: [] };
    }
    const events = destination
      ? [await advance(tx, current, "recalled", now)]
      : await withdraw(tx, current, now);
    return { result: {}, events };
  });
  if (destination) {
    await settleDelivery(
      home,
      { ...caller, mutation: done.mutationId },
      destination,
      deliveryId,
      true,
    );
  }
  const settled = await home.store.read((tx) => requireDelivery(tx, deliveryId));
  if (settled.state === "completed") throw inUse(settled);
  return { ...done, ...view(settled) };
}

/** A rotation needs an old credential that works, and once published, its token to put back. */
async function requireRestorable(destination: TargetDestination, pair: Pair): Promise<void> {
  const { rolloverId, credentialId } = pair.rollover;
  requireFallback(pair, RESTART);
  if (!pair.predecessor || tokenToPutBack(pair, await destination.staged(rolloverId))) return;
  if (!carries(pair.rollover, await destination.held())) return;
  throw new PeppermillError(
    "wrong_state",
    `The Worker may have the token of delivery ${rolloverId}, and there is no old one to put back.`,
    `${RESTART} To abort even so, first run \`peppermill credential revoke ${credentialId}\`.`,
  );
}

function inUse({ rolloverId, subject }: Delivery): PeppermillError {
  return new PeppermillError(
    "wrong_state",
    `The Worker already uses the token of delivery ${rolloverId}.`,
    "Rotate it again; or to cut it off, run " +
      `\`peppermill credential revoke --subject ${quote(subject)}\`.`,
  );
}
