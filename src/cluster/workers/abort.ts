/** Giving a delivery up on request. @module */
import { type Caller, type Done, end } from "../../core/ledger/mutation.ts";
import { hasEnded, type Pair, pairOf, requireFallback } from "../../core/rollover/pair.ts";
import { carries, inTransit } from "../../core/rollover/rollover.ts";
import { giveUp, keepOld } from "../../core/rollover/steps.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { quote } from "../../platform/shell.ts";
import {
  type Delivery,
  type DeliveryHome,
  loadDelivery,
  ownTransport,
  requireDelivery,
} from "./delivery.ts";
import { destinationOf, type TargetDestination } from "./destination.ts";
import { reconcileDelivery, tokenToPutBack } from "./recall.ts";
import { type DeliveryView, view } from "./view.ts";

const RESTART = "Restart the Worker, so that it uses the new one.";

/** Puts the old token back, and revokes the new one once the overlap has passed. */
export async function abortDelivery(
  strict: DeliveryHome,
  caller: Caller,
  deliveryId: string,
): Promise<Done<DeliveryView>> {
  const home = { ...strict, store: strict.store.lenient ?? strict.store };
  const pair = await home.store.read(async (tx) =>
    pairOf(tx, home.keyring, await requireDelivery(tx, deliveryId))
  );
  const ended = hasEnded(pair.successor);
  // Once the new credential has ended, an abort cuts nobody off, so it may do without the target.
  const withoutTarget = ended && !ownTransport(home, pair.rollover);
  const destination = withoutTarget ? undefined : destinationOf(home, pair.rollover);
  if (destination && !ended && inTransit(pair.rollover)) await requireRestorable(destination, pair);

  const mutation = { caller, operation: "delivery.abort", request: { deliveryId }, pure: true };
  const done = await end(home.store, mutation, async (tx, now) => {
    const delivery = await requireDelivery(tx, deliveryId);
    const { state } = delivery;
    if (state === "completed" || (state === "acknowledged" && !ended)) throw inUse(delivery);
    if (state === "aborted") return { result: {}, events: [] };
    if (withoutTarget) return { result: {}, events: await keepOld(tx, delivery, now) };
    return { result: {}, events: state === "recalled" ? [] : await giveUp(tx, delivery, now) };
  });
  // A crash here leaves both tokens valid, until `recover` carries out the recall.
  const aborter = { ...caller, mutation: done.mutationId };
  if (destination) await reconcileDelivery({ ...home, destination }, aborter, deliveryId, "close");
  const after = await loadDelivery(home, deliveryId);
  if (after.state === "completed") throw inUse(after);
  return { ...done, ...view(after) };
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
