/** Undoing a delivery. The target is left with the token that works, even if that is the new one. @module */
import { isTokenOf } from "../../core/credentials/health.ts";
import type { Caller } from "../../core/ledger/mutation.ts";
import { supersede } from "../../core/rollover/finish.ts";
import { hasEnded, type Pair, pairOf, requireKnown, works } from "../../core/rollover/pair.ts";
import { carries, type Handover, isDue, requireHandover } from "../../core/rollover/rollover.ts";
import { moveFrom, settle, withdraw } from "../../core/rollover/settle.ts";
import { PeppermillError } from "../../platform/errors.ts";
import type { TargetCourier } from "./courier.ts";
import type { DeliveryHome, Parcel } from "./delivery.ts";

/**
 * Does what a delivery's last commit still owes. With `insist`, one whose new credential has ended
 * is closed even if it cannot be told whether the old token could be put back.
 */
export async function settleDelivery(
  home: DeliveryHome,
  caller: Caller,
  courier: TargetCourier,
  deliveryId: string,
  insist = false,
): Promise<void> {
  await settle({ ...home, courier }, caller, deliveryId);
  const delivery = await home.store.read((tx) => requireHandover(tx, deliveryId));
  if (delivery.state !== "recalled") return;

  const parcel = await courier.parcel(deliveryId);
  const look = () => home.store.read((tx) => pairOf(tx, home.keyring, delivery));
  const recall = (pair: Pair) => courier.recall((held) => choose(pair, parcel, held, insist));
  const before = await look();
  let held = await recall(before);
  // The old credential can end while its token is being put back, so the stage stays until now.
  const after = await look();
  if (works(before.predecessor) !== works(after.predecessor)) held = await recall(after);
  await courier.discard(deliveryId);

  await moveFrom(home, caller, delivery, async (tx, { successor, predecessor, evidence }, at) => {
    if (hasEnded(successor)) return await withdraw(tx, delivery, at);
    if (predecessor && carries(delivery, held)) return supersede(tx, delivery, predecessor, at);
    // The Worker has its old token back, and the overlap to notice that, before the new one stops.
    return !delivery.overlap || isDue(delivery, evidence.clock) ? withdraw(tx, delivery, at) : [];
  });
}

/** The old token in a stage, if it works. A target may have held any dead token when it was staged. */
export function tokenToPutBack(pair: Pair, parcel: Parcel | undefined): string | undefined {
  const { predecessor, evidence } = pair;
  const token = parcel?.previous;
  return token && works(predecessor) && isTokenOf(evidence, predecessor!, token)
    ? token
    : undefined;
}

/** What the target is to hold in the place of `held`. Throws if that cannot be told yet. */
function choose(
  pair: Pair,
  parcel: Parcel | undefined,
  held: string | undefined,
  insist: boolean,
): string | undefined {
  const { handover, successor, predecessor } = pair;
  const holdsNew = carries(handover, held);
  if (!predecessor) return holdsNew ? undefined : held;
  if (works(predecessor) && !holdsNew) return held;
  const old = tokenToPutBack(pair, parcel);
  if (old) return old;

  if (hasEnded(successor) && (insist || !holdsNew)) return held;
  if (predecessor.health.state === "unknown") throw undecided(handover, predecessor.health.error);
  if (hasEnded(successor)) return held;
  requireKnown(successor);
  return parcel && held === parcel.previous ? parcel.token : held;
}

function undecided(delivery: Handover, { code, message, hint }: PeppermillError): PeppermillError {
  const { handoverId, credentialId } = delivery;
  return new PeppermillError(
    code,
    `Delivery ${handoverId} stays open, because its old token may or may not work. ${message}`,
    `${
      hint ?? ""
    } To give the old token up, run \`peppermill credential revoke ${credentialId}\` ` +
      `and \`peppermill-deliver abort ${handoverId}\`, and rotate the Worker again.`,
  );
}
