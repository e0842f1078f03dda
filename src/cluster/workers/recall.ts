/** Undoing a delivery. The target is left with the token that works, even if that is the new one. @module */
import { isTokenOf } from "../../core/credentials/health.ts";
import type { Caller } from "../../core/ledger/mutation.ts";
import { hasEnded, type Pair, pairOf, requireKnown, works } from "../../core/rollover/pair.ts";
import { reconcile } from "../../core/rollover/reconcile.ts";
import {
  abortLine,
  carries,
  isDue,
  requireRollover,
  type Rollover,
  type RolloverHome,
  type RolloverTx,
} from "../../core/rollover/rollover.ts";
import { commitStep, keepNew, keepOld } from "../../core/rollover/steps.ts";
import { PeppermillError } from "../../platform/errors.ts";
import type { StagedTokens } from "./delivery.ts";
import type { TargetDestination } from "./destination.ts";

/**
 * What a recall does if the new credential has ended, and it cannot be told whether the old one
 * works. Only an operator's `abort` closes it, because that deletes the staged copy of the old token.
 */
type InDoubt = "wait" | "close";

/** Makes a target agree with the database: publishes a committed token, or carries out a recall. */
export async function reconcileDelivery(
  home: RolloverHome<RolloverTx, TargetDestination>,
  caller: Caller,
  deliveryId: string,
  inDoubt: InDoubt = "wait",
): Promise<void> {
  const { store, keyring, destination } = home;
  await reconcile(home, caller, deliveryId);
  const delivery = await store.read((tx) => requireRollover(tx, deliveryId));
  if (delivery.state !== "recalled") return;

  const staged = await destination.staged(deliveryId);
  const readPair = () => store.read((tx) => pairOf(tx, keyring, delivery));
  const recall = (pair: Pair) => destination.recall((held) => choose(pair, staged, held, inDoubt));
  const before = await readPair();
  let held = await recall(before);
  // The old credential can end while its token is being put back, and then the new one must return.
  const after = await readPair();
  if (works(before.predecessor) !== works(after.predecessor)) held = await recall(after);
  // A crash before or after this leaves the delivery recalled, for `recover` to go through again.
  await destination.discard(deliveryId);

  await commitStep(home, caller, delivery, async (tx, pair, now) => {
    if (hasEnded(pair.successor)) return await keepOld(tx, delivery, now);
    if (pair.predecessor && carries(delivery, held)) return await keepNew(tx, pair, now);
    // The Worker may have read the new token, so that works on for the overlap.
    const mustWait = delivery.overlap && !isDue(delivery, pair.evidence.clock);
    return mustWait ? [] : await keepOld(tx, delivery, now);
  });
}

/** The old token in a stage, if it works. The target may have held some dead token in its place. */
export function tokenToPutBack(pair: Pair, staged: StagedTokens | undefined): string | undefined {
  const { predecessor, evidence } = pair;
  if (!staged?.previous || !predecessor || !works(predecessor)) return undefined;
  return isTokenOf(evidence, predecessor, staged.previous) ? staged.previous : undefined;
}

/** What the target is to hold in the place of `held`. Throws if that cannot be told yet. */
function choose(
  pair: Pair,
  staged: StagedTokens | undefined,
  held: string | undefined,
  inDoubt: InDoubt,
): string | undefined {
  const { rollover, successor, predecessor } = pair;
  const holdsNew = carries(rollover, held);
  // While nothing is wrong with the old credential, a recall takes away only its own token.
  if (!predecessor) return holdsNew ? undefined : held;
  if (works(predecessor) && !holdsNew) return held;
  const old = tokenToPutBack(pair, staged);
  if (old) return old;

  // No old token can be put back now, though one whose health is unknown may work again later.
  const mayClose = hasEnded(successor) && (inDoubt === "close" || !holdsNew);
  const { health } = predecessor;
  if (health.state === "unknown" && !mayClose) throw undecided(rollover, health.error);
  if (hasEnded(successor)) return held;
  // Only the new token can work, so it returns if the old one was already put back.
  requireKnown(successor);
  return staged && held === staged.previous ? staged.token : held;
}

function undecided(delivery: Rollover, { code, message, hint }: PeppermillError): PeppermillError {
  const revoke = `\`peppermill credential revoke ${delivery.credentialId}\``;
  return new PeppermillError(
    code,
    `Delivery ${delivery.rolloverId} stays open, because its old token may or may not work. ${message}`,
    `${hint ?? ""} To give the old token up, run ${revoke} and ${abortLine(delivery)}, ` +
      "and rotate the Worker again.",
  );
}
