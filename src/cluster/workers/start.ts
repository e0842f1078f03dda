/** Starting a delivery: a Worker's first credential, or its replacement. @module */
import { type Credential, isLive, requireCredential } from "../../core/credentials/credential.ts";
import type { GrantRequest } from "../../core/credentials/fields.ts";
import { gatherEvidence, healthOf } from "../../core/credentials/health.ts";
import { grantOf, normalize, renewal, successorOf } from "../../core/credentials/issue.ts";
import { parseToken } from "../../core/credentials/token.ts";
import { type Caller, type Done, type Mutation, step } from "../../core/ledger/mutation.ts";
import { choosePage, type DrainRequest } from "../../core/rollover/drain.ts";
import { lifetimeOf } from "../../core/rollover/lifetime.ts";
import { abortLine } from "../../core/rollover/rollover.ts";
import {
  commitRollover,
  type Plan,
  resumable,
  type RolloverOptions,
} from "../../core/rollover/start.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { fillFrom, type Page } from "../../platform/page.ts";
import { quote } from "../../platform/shell.ts";
import { MINUTE } from "../../platform/time.ts";
import {
  type Delivery,
  type DeliveryHome,
  type DeliveryTx,
  MOST_OPEN,
  requireDelivery,
  type Sight,
  type Transport,
} from "./delivery.ts";
import { TargetDestination } from "./destination.ts";
import { settleDelivery } from "./recall.ts";
import { destinationOf } from "./recover.ts";
import { describeTarget, type Target } from "./target.ts";
import { type DeliveryView, view } from "./view.ts";

/** Every replica of a Worker has the new token by then: a kubelet takes up to two minutes. */
export const USUAL_OVERLAP = 5 * MINUTE;

export type Delivered = Done<DeliveryView>;

/** An approval for one delivery to one target. It is checked and spent in the delivery's own commit. */
export interface Warrant<Tx> {
  target: Target;
  check(tx: Tx, now: number): Promise<void>;
  consume(tx: Tx, deliveryId: string, now: number): Promise<void>;
}

/** What is to be delivered where. */
type Order = Pick<Plan<DeliveryTx>, "grant" | "predecessor" | "overlap"> & { target: Target };

export function issueToWorker<Tx extends DeliveryTx>(
  home: DeliveryHome<Tx>,
  caller: Caller,
  grant: GrantRequest,
  target: Target,
  warrant?: Warrant<Tx>,
): Promise<Delivered> {
  const { subject } = grant;
  const mutation = {
    caller,
    operation: "delivery.issue",
    request: { ...normalize(grant), target },
  };
  return deliver(home, mutation, warrant, async (tx, now) => {
    const latest = await tx.deliveries.latest({ subject });
    if (
      latest?.state === "committed" && !latest.predecessorId && sameTarget(latest.target, target)
    ) {
      return resumable(tx, latest, grant);
    }
    requireClosed(latest);
    if (!await isInUse(tx, latest, now)) return { grant: grantOf(grant, now), target };
    throw new PeppermillError(
      "conflict",
      `${subject} already has a credential, in ${describeTarget(latest!.target)}.`,
      `Run \`peppermill-deliver rotate ${quote(subject)}\`, or revoke that credential first.`,
    );
  });
}

/**
 * The old credential works until the Worker has opened a session with the new one. Unless `expires`
 * says otherwise, the new one gets the old one's lifetime afresh.
 */
export function rotateWorker<Tx extends DeliveryTx>(
  home: DeliveryHome<Tx>,
  caller: Caller,
  request: RolloverOptions & { subject: string },
  warrant?: Warrant<Tx>,
): Promise<Delivered> {
  const { subject, expires, overlap = USUAL_OVERLAP } = request;
  return deliver(
    home,
    { caller, operation: "delivery.rotate", request },
    warrant,
    async (tx, now) => {
      const latest = await tx.deliveries.latest({ subject });
      if (latest?.state === "committed" && latest.predecessorId) {
        const old = await requireCredential(tx, latest.predecessorId);
        return resumable(tx, latest, renewal(old, expires ?? await lifetimeOf(tx, old)), overlap);
      }
      requireClosed(latest);
      const predecessor = latest && await replaceable(tx, latest);
      if (!predecessor) {
        throw new PeppermillError(
          "not_found",
          `${subject} has no delivered credential.`,
          "Run `peppermill-deliver issue`.",
        );
      }
      if (home.transportFor(latest!.target).name !== latest!.destination) {
        throw new PeppermillError(
          "wrong_state",
          `${subject} is delivered by ${latest!.destination}, which is not this one.`,
          "Run the command where its stages are. If those are gone, revoke its credential and issue anew.",
        );
      }
      const expiry = expires ?? await lifetimeOf(tx, predecessor);
      const grant = await successorOf(tx, predecessor, expiry, now);
      return { grant, predecessor, overlap, target: latest!.target };
    },
  );
}

/** Rotates a page of the Workers whose credentials are on a key that is no longer active. */
export async function drainWorkers(
  home: DeliveryHome,
  caller: Caller,
  request: DrainRequest,
): Promise<Page<Delivered> & { more: boolean }> {
  const { keyId, limit, ...options } = request;
  const destinations = home.transports().map(({ name }) => name);
  const { ids } = await choosePage(
    home.store,
    { caller, operation: "delivery.drain", request },
    (tx, now, limit) => tx.deliveries.undrained(keyId, destinations, now, limit),
  );
  const rotate = (subject: string) =>
    rotateWorker(home, step(caller, subject), { subject, ...options });
  return fillFrom(limit, ids, rotate);
}

async function deliver<Tx extends DeliveryTx>(
  home: DeliveryHome<Tx>,
  mutation: Mutation<object>,
  warrant: Warrant<Tx> | undefined,
  decide: (tx: DeliveryTx, now: number) => Promise<Order | string>,
): Promise<Delivered> {
  let staging: TargetDestination | undefined;
  const { rolloverId, ...done } = await commitRollover(home, mutation, async (tx, now) => {
    await warrant?.check(tx, now);
    const order = await decide(tx, now);
    if (warrant && (typeof order === "string" || !sameTarget(order.target, warrant.target))) {
      throw new PeppermillError(
        "conflict",
        "The Worker has another delivery open, or another target than the approved one.",
        "See `peppermill-deliver status WORKER`.",
      );
    }
    if (typeof order === "string") return order;
    const { target, grant: { subject }, predecessor } = order;
    const transport = home.transportFor(target);
    const place = `${transport.name} ${describeTarget(target)}`;
    const last = await lastGeneration(tx, transport, place, order, now);
    const destination = staging ??= new TargetDestination(
      transport,
      target,
      last + 1,
      !!predecessor,
      (sight) => requireReplaceable(home, target, sight, predecessor),
    );
    if (destination.generation <= last) {
      throw new PeppermillError("conflict", "Another delivery came first.");
    }
    async function record(tx: Tx, rolloverId: string): Promise<void> {
      await tx.deliveries.add({
        rolloverId,
        subject,
        place,
        target,
        generation: destination.generation,
      });
      await warrant?.consume(tx, rolloverId, now);
    }
    return { ...order, destination, record };
  });
  const load = () => home.store.read((tx) => requireDelivery(tx, rolloverId));
  const destination = done.status === "created" ? staging! : destinationOf(home, await load());
  // A crash here leaves a valid token in its stage. Running it again, or `recover`, publishes it.
  await settleDelivery(
    home,
    { ...mutation.caller, mutation: done.mutationId },
    destination,
    rolloverId,
  );
  return { ...done, ...view(await load()) };
}

/** Of the Worker and of the place alike. Refuses a place that is another Worker's, and a full transport. */
async function lastGeneration(
  tx: DeliveryTx,
  transport: Transport,
  place: string,
  { grant: { subject }, target }: Order,
  now: number,
): Promise<number> {
  const [own, there] = [
    await tx.deliveries.latest({ subject }),
    await tx.deliveries.latest({ place }),
  ];
  if (there?.subject !== subject && await isInUse(tx, there, now)) {
    throw new PeppermillError(
      "conflict",
      `${describeTarget(target)} holds the credential of ${there!.subject}.`,
      "Choose another target, or revoke that credential first.",
    );
  }
  if (
    (await tx.deliveries.open({ destination: transport.name, limit: MOST_OPEN })).length ===
      MOST_OPEN
  ) {
    throw new PeppermillError(
      "conflict",
      `${MOST_OPEN} deliveries are open.`,
      "Run `peppermill-deliver recover` first.",
    );
  }
  return Math.max(own?.generation ?? 0, there?.generation ?? 0);
}

/** A target may be empty, or hold the predecessor, or a token of ours that has ended. */
async function requireReplaceable(
  { store, keyring }: DeliveryHome,
  target: Target,
  { content }: Sight,
  predecessor?: Credential,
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

function requireClosed(latest: Delivery | undefined): void {
  if (latest?.closedAt !== null) return;
  throw new PeppermillError(
    "conflict",
    `Delivery ${latest.rolloverId} to ${latest.subject} is open.`,
    `Run \`peppermill-deliver recover\`, which says what it waits for, or ${abortLine(latest)}.`,
  );
}

/** The credential that a delivery left the Worker with. */
async function holderOf(tx: DeliveryTx, delivery?: Delivery): Promise<Credential | undefined> {
  const id = delivery?.state === "aborted" ? delivery.predecessorId : delivery?.credentialId;
  return id ? await requireCredential(tx, id) : undefined;
}

/** The credential that a rotation replaces: the Worker's own, or after a restore its stand-in. */
async function replaceable(
  tx: DeliveryTx,
  latest: Delivery,
): Promise<Credential | undefined> {
  const holder = await holderOf(tx, latest);
  if (holder?.state === "active") return holder;
  const standIn = await tx.deliveries.standIn(latest.subject);
  return standIn ? await requireCredential(tx, standIn) : undefined;
}

async function isInUse(
  tx: DeliveryTx,
  delivery: Delivery | undefined,
  now: number,
): Promise<boolean> {
  const holder = await holderOf(tx, delivery);
  return delivery?.closedAt === null || (!!holder && isLive(holder, now));
}

function sameTarget(one: Target, other: Target): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}
