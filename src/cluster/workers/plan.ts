/** Whether a delivery may start, and with which credential, target and generation. @module */
import { type Credential, isLive, requireCredential } from "../../core/credentials/credential.ts";
import type { GrantRequest } from "../../core/credentials/fields.ts";
import { grantOf, renewal, successorOf } from "../../core/credentials/issue.ts";
import { type Decision, type Plan, resumeIfSame } from "../../core/rollover/commit.ts";
import { lifetimeOf } from "../../core/rollover/lifetime.ts";
import { abortLine } from "../../core/rollover/rollover.ts";
import type { RolloverOptions } from "../../core/rollover/start.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { quote } from "../../platform/shell.ts";
import { MINUTE } from "../../platform/time.ts";
import { type Delivery, type DeliveryHome, type DeliveryTx, MOST_OPEN } from "./delivery.ts";
import { TargetDestination } from "./destination.ts";
import { describeTarget, sameTarget, type Target } from "./target.ts";

/** Every replica of a Worker has the new token by then: a kubelet takes up to two minutes. */
export const USUAL_OVERLAP = 5 * MINUTE;

export type RotationRequest = RolloverOptions & { subject: string };

export interface DeliveryPlan extends Plan<TargetDestination> {
  /** Names the target among those of all machines and clusters. */
  place: string;
}

export async function decideIssue(
  home: DeliveryHome,
  tx: DeliveryTx,
  request: GrantRequest,
  target: Target,
  now: number,
): Promise<Decision<DeliveryPlan>> {
  const { subject } = request;
  const latest = await tx.deliveries.latest({ subject });
  if (latest?.state === "committed" && !latest.predecessorId && sameTarget(latest.target, target)) {
    return resumeIfSame(tx, latest, request);
  }
  requireClosed(latest);
  if (latest && await isInUse(tx, latest, now)) {
    throw new PeppermillError(
      "conflict",
      `${subject} already has a credential, in ${describeTarget(latest.target)}.`,
      `Run \`peppermill-deliver rotate ${quote(subject)}\`, or revoke that credential first.`,
    );
  }
  return startAt(home, tx, target, { grant: grantOf(request, now) }, now);
}

/** Unless `expires` says otherwise, the new credential gets the old one's lifetime afresh. */
export async function decideRotation(
  home: DeliveryHome,
  tx: DeliveryTx,
  { subject, expires, overlap = USUAL_OVERLAP }: RotationRequest,
  now: number,
): Promise<Decision<DeliveryPlan>> {
  const expiryAfter = async (old: Credential) => expires ?? await lifetimeOf(tx, old);
  const latest = await tx.deliveries.latest({ subject });
  if (latest?.state === "committed" && latest.predecessorId) {
    const old = await requireCredential(tx, latest.predecessorId);
    return resumeIfSame(tx, latest, renewal(old, await expiryAfter(old)), overlap);
  }
  requireClosed(latest);
  const predecessor = latest && await credentialToReplace(tx, latest);
  if (!predecessor) {
    const message = `${subject} has no delivered credential.`;
    throw new PeppermillError("not_found", message, "Run `peppermill-deliver issue`.");
  }
  if (home.transportFor(latest.target).name !== latest.destination) {
    throw new PeppermillError(
      "wrong_state",
      `${subject} is delivered through ${latest.destination}, which is not here.`,
      "Run the command where its stages are. If those are gone, revoke its credential and issue anew.",
    );
  }
  const grant = await successorOf(tx, predecessor, await expiryAfter(predecessor), now);
  return startAt(home, tx, latest.target, { grant, predecessor, overlap }, now);
}

/** Refuses a target that is another Worker's, and a transport that has too many deliveries open. */
async function startAt(
  home: DeliveryHome,
  tx: DeliveryTx,
  target: Target,
  terms: Omit<Plan, "destination">,
  now: number,
): Promise<Decision<DeliveryPlan>> {
  const { subject } = terms.grant;
  const transport = home.transportFor(target);
  const place = `${transport.name} ${describeTarget(target)}`;
  const toWorker = await tx.deliveries.latest({ subject });
  const toPlace = await tx.deliveries.latest({ place });
  if (toPlace && toPlace.subject !== subject && await isInUse(tx, toPlace, now)) {
    throw new PeppermillError(
      "conflict",
      `${describeTarget(target)} holds the credential of ${toPlace.subject}.`,
      "Choose another target, or revoke that credential first.",
    );
  }
  const open = await tx.deliveries.open({ destination: transport.name, limit: MOST_OPEN });
  if (open.length === MOST_OPEN) {
    const hint = "Run `peppermill-deliver recover` first.";
    throw new PeppermillError("conflict", `${MOST_OPEN} deliveries are open.`, hint);
  }
  const generation = Math.max(toWorker?.generation ?? 0, toPlace?.generation ?? 0) + 1;
  const kind = terms.predecessor ? "rotation" : "first";
  const destination = new TargetDestination(transport, target, generation, kind);
  return { kind: "start", plan: { ...terms, place, destination } };
}

function requireClosed(latest: Delivery | undefined): void {
  if (latest?.closedAt !== null) return;
  throw new PeppermillError(
    "conflict",
    `Delivery ${latest.rolloverId} to ${latest.subject} is open.`,
    `Run \`peppermill-deliver recover\`, which says what it waits for, or ${abortLine(latest)}.`,
  );
}

/** The credential that a delivery left the Worker with. */
async function leftBy(tx: DeliveryTx, delivery: Delivery): Promise<Credential | undefined> {
  const id = delivery.state === "aborted" ? delivery.predecessorId : delivery.credentialId;
  return id ? await requireCredential(tx, id) : undefined;
}

/** It is the one that was delivered last, unless a restore has lost a later delivery. */
async function credentialToReplace(
  tx: DeliveryTx,
  latest: Delivery,
): Promise<Credential | undefined> {
  const delivered = await leftBy(tx, latest);
  if (delivered?.state === "active") return delivered;
  const id = await tx.deliveries.tokenless(latest.subject);
  return id ? await requireCredential(tx, id) : undefined;
}

async function isInUse(tx: DeliveryTx, delivery: Delivery, now: number): Promise<boolean> {
  const credential = await leftBy(tx, delivery);
  return delivery.closedAt === null || (!!credential && isLive(credential, now));
}
