/** Undoing a delivery. The target is left with the token that works, even if that is the new one. @module */
import { isTokenOf } from "../../core/credentials/health.ts";
import type { Caller } from "../../core/ledger/mutation.ts";
import { supersede } from "../../core/rollover/finish.ts";
import { hasEnded, type Pair, pairOf, requireKnown, works } from "../../core/rollover/pair.ts";
import { carries, isDue, requireRollover, type Rollover } from "../../core/rollover/rollover.ts";
import { moveFrom, settle, withdraw } from "../../core/rollover/settle.ts";
import { PeppermillError } from "../../platform/errors.ts";
import type { DeliveryHome, StagedTokens } from "./delivery.ts";
import type { TargetDestination } from "./destination.ts";

/**
 * Does what a delivery's last commit still owes. With `insist`, one whose new credential has ended
 * is closed even if it cannot be told whether the old token could be put back.
 */
export async function settleDelivery(
  home: DeliveryHome,
  caller: Caller,
  destination: TargetDestination,
  deliveryId: string,
  insist = false,
): Promise<void> {
  await settle({ ...home, destination }, caller, deliveryId);
  const delivery = await home.store.read((tx) => requireRollover(tx, deliveryId));
  if (delivery.state !== "recalled") return;

  const staged = await destination.staged(deliveryId);
  const look = () => home.store.read((tx) => pairOf(tx, home.keyring, delivery));
  const recall = (pair: Pair) => destination.recall((held) => choose(pair, staged, held, insist));
  const before = await look();
  let held = await recall(before);
  // The old credential can end while its token is being put back, so the stage stays until now.
  const after = await look();
  if (works(before.predecessor) !== works(after.predecessor)) held = await recall(after);
  await destination.discard(deliveryId);

  await moveFrom(home, caller, delivery, async (tx, { successor, predecessor, evidence }, at) => {
    if (hasEnded(successor)) return await withdraw(tx, delivery, at);
    if (predecessor && carries(delivery, held)) return supersede(tx, delivery, predecessor, at);
    // The Worker has its old token back, and the overlap to notice that, before the new one stops.
    return !delivery.overlap || isDue(delivery, evidence.clock) ? withdraw(tx, delivery, at) : [];
  });
}

/** The old token in a stage, if it works. A target may have held any dead token when it was staged. */
export function tokenToPutBack(pair: Pair, staged: StagedTokens | undefined): string | undefined {
  const { predecessor, evidence } = pair;
  const token = staged?.previous;
  return token && works(predecessor) && isTokenOf(evidence, predecessor!, token)
    ? token
    : undefined;
}

/** What the target is to hold in the place of `held`. Throws if that cannot be told yet. */
function choose(
  pair: Pair,
  staged: StagedTokens | undefined,
  held: string | undefined,
  insist: boolean,
): string | undefined {
  const { rollover, successor, predecessor } = pair;
  const holdsNew = carries(rollover, held);
  if (!predecessor) return holdsNew ? undefined : held;
  if (works(predecessor) && !holdsNew) return held;
  const old = tokenToPutBack(pair, staged);
  if (old) return old;

  if (hasEnded(successor) && (insist || !holdsNew)) return held;
  if (predecessor.health.state === "unknown") throw undecided(rollover, predecessor.health.error);
  if (hasEnded(successor)) return held;
  requireKnown(successor);
  return staged && held === staged.previous ? staged.token : held;
}

function undecided(delivery: Rollover, { code, message, hint }: PeppermillError): PeppermillError {
  const { rolloverId, credentialId } = delivery;
  return new PeppermillError(
    code,
    `Delivery ${rolloverId} stays open, because its old token may or may not work. ${message}`,
    `${
      hint ?? ""
    } To give the old token up, run \`peppermill credential revoke ${credentialId}\` ` +
      `and \`peppermill-deliver abort ${rolloverId}\`, and rotate the Worker again.`,
  );
}
