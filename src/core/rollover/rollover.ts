/**
 * A handover brings a new credential to its holder before the old one is revoked:
 * stage → commit → publish → acknowledge → revoke the predecessor.
 * @module
 */
import { digest } from "../../platform/digest.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { shorten } from "../../platform/fields.ts";
import { quote } from "../../platform/shell.ts";
import type { Credential, CredentialHome, CredentialTx } from "../credentials/credential.ts";
import { type Clock, hasPassed } from "../ledger/clock.ts";

/** `recalled`: its abort is decided, and the courier has yet to undo the publication. */
export const OPEN_STATES = ["committed", "published", "acknowledged", "recalled"] as const;
export const HANDOVER_STATES = [...OPEN_STATES, "completed", "aborted"] as const;
export type HandoverState = typeof HANDOVER_STATES[number];

export interface Handover {
  handoverId: string;
  state: HandoverState;
  /** The name of the one courier that has its token. */
  courier: string;
  subject: string;
  credentialId: string;
  keyId: string;
  /** Null for a first delivery. */
  predecessorId: string | null;
  predecessorKeyId: string | null;
  /** A digest of the delivery digest: it checks a proof, and is none. */
  fingerprint: string;
  /** How long both tokens work after the acknowledgement, or after the recall. */
  overlap: number | null;
  createdAt: number;
  acknowledgedAt: number | null;
  recalledAt: number | null;
  closedAt: number | null;
}

export interface HandoverFilter {
  states: readonly HandoverState[];
  courier?: string;
  subject?: string;
  predecessorKeyId?: string;
  /** Only those whose overlap has ended by then. */
  dueAt?: number;
  after?: string;
  limit: number;
}

/** A credential that is about to expire, and that no open handover is replacing. */
export interface Expiring {
  credentialId: string;
  /** The open handover that is still bringing it to its holder. */
  handoverId: string | null;
}

export interface Handovers {
  get(handoverId: string): Promise<Handover | undefined>;
  /** In the order of their IDs. */
  list(filter: HandoverFilter): Promise<Handover[]>;
  /** Records it as committed. */
  add(
    handover: Omit<Handover, "state" | "acknowledgedAt" | "recalledAt" | "closedAt">,
    digest: string,
  ): Promise<void>;
  /** Appends the next step. */
  advance(handoverId: string, state: HandoverState, at: number): Promise<void>;
  /** The delivery digest, until the handover is compacted. */
  digest(handoverId: string): Promise<string | undefined>;
  /**
   * Live credentials on a key, of enabled subjects, whose replacement is not published yet: either
   * those that are replaced through the outbox, or those of Workers.
   */
  undrained(keyId: string, of: "outbox" | "workers", now: number, limit: number): Promise<string[]>;
  /** Of enabled subjects. */
  expiring(from: number, to: number, limit: number): Promise<Expiring[]>;
  /** Whether a Worker's target is where this credential's token belongs. */
  isDelivered(credentialId: string): Promise<boolean>;
  /** When the subject's first credential with this expiry was made. */
  firstIssued(subject: string, expiresAt: number): Promise<number>;
  /** Follows each chain of handovers that starts here to its first credential that is live. */
  liveSuccessors(
    start: { predecessorId?: string; predecessorKeyId?: string; subject?: string },
    now: number,
    limit: number,
  ): Promise<string[]>;
  /** Whether a tombstone says that this stage will never be committed. */
  isDiscarded(handoverId: string): Promise<boolean>;
  /** Appends that tombstone. Of this and `add` for one ID, exactly one succeeds. */
  discard(handoverId: string, at: number): Promise<void>;
}

type Later<T> = T | Promise<T>;

/** Carries the token. Each call is durable, can be repeated, and may race with another process's. */
export interface Courier {
  readonly name: string;
  /** Keeps the token where the holder does not look yet. */
  stage(handoverId: string, token: string): Later<void>;
  /** The token, staged or published, if the courier still has it. */
  read(handoverId: string): Later<string | undefined>;
  publish(handoverId: string): Later<void>;
  /** Deletes what plaintext the holder does not need. */
  discard(handoverId: string): Later<void>;
}

export const OUTBOX = "outbox";

/** The courier whose holders fetch their tokens, and acknowledge them. */
export interface Outbox extends Courier {
  inventory(): { handoverId: string; published: boolean }[];
  /** Where the holder finds the token. */
  address(handoverId: string): string;
  /** Deletes the files of revoked tokens. It waits for no lock, and leaves failures to `resume`. */
  drop(handoverIds: string[]): void;
}

export interface HandoverTx extends CredentialTx {
  handovers: Handovers;
}

export interface HandoverHome<Tx = HandoverTx, By = Outbox> extends CredentialHome<Tx> {
  courier: By;
}

/** What the holder sends back to show that the token arrived. */
export function deliveryDigest(token: string): string {
  return digest("delivery", token);
}

export function fingerprintOf(deliveryDigest: string): string {
  return digest("acknowledgement", deliveryDigest);
}

/** Whether this is the new token of the handover. */
export function carries({ fingerprint }: Handover, token: string | undefined): boolean {
  return !!token && fingerprintOf(deliveryDigest(token)) === fingerprint;
}

/** When the overlap began, if one is running. */
export function overlapStart({ state, acknowledgedAt, recalledAt }: Handover): number | null {
  return state === "acknowledged" ? acknowledgedAt : state === "recalled" ? recalledAt : null;
}

/** Whether the overlap is over. A jump of the clock does not end it. */
export function isDue(handover: Handover, clock: Clock): boolean {
  const start = overlapStart(handover);
  return start !== null && handover.overlap !== null && hasPassed(clock, start, handover.overlap);
}

/** Whether the token should still be with the courier. */
export function inTransit({ state }: Handover): boolean {
  return state === "committed" || state === "published";
}

/** For a hint. */
export function abortLine({ courier, handoverId }: Handover): string {
  return `\`peppermill${courier === OUTBOX ? " rollover" : "-deliver"} abort ${handoverId}\``;
}

export function requireCourier({ handoverId, courier }: Handover, { name }: Courier): void {
  if (courier === name) return;
  throw new PeppermillError(
    "wrong_state",
    `${handoverId} is a Worker's delivery, by ${courier}.`,
    "Use `peppermill-deliver` where it was started.",
  );
}

/** Refuses to replace a Worker's token anywhere but in its target. */
export async function requireUndelivered(tx: HandoverTx, credential: Credential): Promise<void> {
  const { credentialId, subject, state } = credential;
  if (!await tx.handovers.isDelivered(credentialId)) return;
  throw new PeppermillError(
    "wrong_state",
    `Credential ${credentialId} is delivered to ${subject}, whose target would keep the old token.`,
    state === "active"
      ? `Run \`peppermill-deliver rotate ${quote(subject)}\`.`
      : `It is revoked. See \`peppermill-deliver status ${quote(subject)}\`.`,
  );
}

export async function requireHandover(tx: HandoverTx, handoverId: string): Promise<Handover> {
  const handover = await tx.handovers.get(handoverId);
  if (handover) return handover;
  throw new PeppermillError(
    "not_found",
    `There is no rollover ${shorten(handoverId)}.`,
    "See `peppermill rollover list`.",
  );
}
