/** Starting a delivery, of a Worker's first credential or of its replacement. @module */
import type { GrantRequest } from "../../core/credentials/fields.ts";
import { gatherEvidence, healthOf } from "../../core/credentials/health.ts";
import { normalize } from "../../core/credentials/issue.ts";
import { parseToken } from "../../core/credentials/token.ts";
import type { Caller, Done, Mutation } from "../../core/ledger/mutation.ts";
import { commitRollover, type Decision } from "../../core/rollover/commit.ts";
import { drain, type DrainRequest } from "../../core/rollover/drain.ts";
import { PeppermillError } from "../../platform/errors.ts";
import type { Page } from "../../platform/page.ts";
import { type DeliveryHome, type DeliveryTx, loadDelivery } from "./delivery.ts";
import { destinationOf } from "./destination.ts";
import { decideIssue, decideRotation, type DeliveryPlan, type RotationRequest } from "./plan.ts";
import { reconcileDelivery } from "./recall.ts";
import { NEVER_WRITTEN } from "./revision.ts";
import { describeTarget, missingTarget, sameTarget, type Target } from "./target.ts";
import { type DeliveryView, view } from "./view.ts";

export type Delivered = Done<DeliveryView>;

/** It allows one delivery to one target, and is checked and consumed in that delivery's commit. */
export interface DeliveryApproval<Tx> {
  target: Target;
  check(tx: Tx, now: number): Promise<void>;
  consume(tx: Tx, deliveryId: string, now: number): Promise<void>;
}

export function issueToWorker<Tx extends DeliveryTx>(
  home: DeliveryHome<Tx>,
  caller: Caller,
  grant: GrantRequest,
  target: Target,
  approval?: DeliveryApproval<Tx>,
): Promise<Delivered> {
  const request = { ...normalize(grant), target };
  const mutation = { caller, operation: "delivery.issue", request };
  return deliver(home, mutation, approval, (tx, now) => decideIssue(home, tx, grant, target, now));
}

/** The old credential works until the Worker has opened a session with the new one. */
export function rotateWorker<Tx extends DeliveryTx>(
  home: DeliveryHome<Tx>,
  caller: Caller,
  request: RotationRequest,
  approval?: DeliveryApproval<Tx>,
): Promise<Delivered> {
  const mutation = { caller, operation: "delivery.rotate", request };
  return deliver(home, mutation, approval, (tx, now) => decideRotation(home, tx, request, now));
}

/** Rotates a page of the Workers whose credentials are on a pepper that is no longer active. */
export function drainWorkers(
  home: DeliveryHome,
  caller: Caller,
  request: DrainRequest,
): Promise<Page<Delivered> & { more: boolean }> {
  const names = home.transports().map(({ name }) => name);
  return drain(home.store, { caller, operation: "delivery.drain", request }, {
    find: (tx, now, limit) => tx.deliveries.undrained(request.keyId, names, now, limit),
    replace: (caller, subject, options) => rotateWorker(home, caller, { subject, ...options }),
  });
}

/** The steps of a delivery, in the order in which they run. */
async function deliver<Tx extends DeliveryTx>(
  home: DeliveryHome<Tx>,
  mutation: Mutation<object>,
  approval: DeliveryApproval<Tx> | undefined,
  decide: (tx: Tx, now: number) => Promise<Decision<DeliveryPlan>>,
): Promise<Delivered> {
  const { done: { rolloverId, ...done }, draft } = await commitRollover(home, mutation, {
    async decide(tx, now) {
      await approval?.check(tx, now);
      const decision = await decide(tx, now);
      if (approval) requireApproved(decision, approval.target);
      return decision;
    },
    async stage(draft) {
      const { transport, target } = draft.destination;
      const snapshot = await transport.snapshot(target);
      if (!snapshot) throw missingTarget(target);
      await requireReplaceable(home, draft, snapshot.content);
      // This restarts nothing. It finds a mistyped Deployment before the target is recorded for good.
      if (!draft.predecessor) await transport.restart?.(target, NEVER_WRITTEN);
      await draft.destination.stage(draft.rolloverId, draft.token, snapshot);
    },
    async record(tx, { rolloverId, destination: { generation } }, current, now) {
      const { grant: { subject }, place, destination: { target, generation: least } } = current;
      if (generation < least) throw new PeppermillError("conflict", "Another delivery came first.");
      await tx.deliveries.add({ rolloverId, subject, place, target, generation });
      await approval?.consume(tx, rolloverId, now);
    },
  });
  // A crash here leaves a valid token in its stage. Running it again, or `recover`, publishes it.
  const destination = draft?.destination ??
    destinationOf(home, await loadDelivery(home, rolloverId));
  const caller = { ...mutation.caller, mutation: done.mutationId };
  await reconcileDelivery({ ...home, destination }, caller, rolloverId);
  return { ...done, ...view(await loadDelivery(home, rolloverId)) };
}

/** An approval is for a new delivery, so it cannot resume one that another request started. */
function requireApproved(decision: Decision<DeliveryPlan>, target: Target): void {
  if (decision.kind === "start" && sameTarget(decision.plan.destination.target, target)) return;
  throw new PeppermillError(
    "conflict",
    "The Worker has another delivery open, or another target than the approved one.",
    "See `peppermill-deliver status WORKER`.",
  );
}

/** A target may be empty, or hold the old credential's token, or a token of ours that has ended. */
async function requireReplaceable(
  { store, keyring }: DeliveryHome,
  { predecessor, destination: { target } }: DeliveryPlan,
  content: string | undefined,
): Promise<void> {
  const claim = content && parseToken(content.trim());
  const id = claim && claim.scheme === "native" ? claim.lookupId : undefined;
  if (content === undefined || (id && id === predecessor?.credentialId)) return;
  const ended = id && await store.read(async (tx) => {
    const [credential] = await tx.credentials.get([id]);
    return credential && healthOf(await gatherEvidence(tx, keyring), credential).state === "ended";
  });
  if (ended) return;
  throw new PeppermillError(
    "conflict",
    `${describeTarget(target)} holds something other than this Worker's token, and was left alone.`,
    "If nothing needs that, empty it and run the command again.",
  );
}
