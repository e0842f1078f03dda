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
export const ROLLOVER_STATES = [...OPEN_STATES, "completed", "aborted"] as const;
export type RolloverState = typeof ROLLOVER_STATES[number];

export interface Rollover {
  rolloverId: string;
  state: RolloverState;
  /** The name of the one courier that has its token. */
  destination: string;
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

export interface RolloverFilter {
  states: readonly RolloverState[];
  destination?: string;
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
  rolloverId: string | null;
}

export interface Rollovers {
  get(rolloverId: string): Promise<Rollover | undefined>;
  /** In the order of their IDs. */
  list(filter: RolloverFilter): Promise<Rollover[]>;
  /** Records it as committed. */
  add(
    rollover: Omit<Rollover, "state" | "acknowledgedAt" | "recalledAt" | "closedAt">,
    digest: string,
  ): Promise<void>;
  /** Appends the next step. */
  advance(rolloverId: string, state: RolloverState, at: number): Promise<void>;
  /** The delivery digest, until the handover is compacted. */
  digest(rolloverId: string): Promise<string | undefined>;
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
  isDiscarded(rolloverId: string): Promise<boolean>;
  /** Appends that tombstone. Of this and `add` for one ID, exactly one succeeds. */
  discard(rolloverId: string, at: number): Promise<void>;
}

type Later<T> = T | Promise<T>;

/** Carries the token. Each call is durable, can be repeated, and may race with another process's. */
export interface Destination {
  readonly name: string;
  /** Keeps the token where the holder does not look yet. */
  stage(rolloverId: string, token: string): Later<void>;
  /** The token, staged or published, if the courier still has it. */
  read(rolloverId: string): Later<string | undefined>;
  publish(rolloverId: string): Later<void>;
  /** Deletes what plaintext the holder does not need. */
  discard(rolloverId: string): Later<void>;
}

export const OUTBOX = "outbox";

/** The courier whose holders fetch their tokens, and acknowledge them. */
export interface Outbox extends Destination {
  inventory(): { rolloverId: string; published: boolean }[];
  /** Where the holder finds the token. */
  address(rolloverId: string): string;
  /** Deletes the files of revoked tokens. It waits for no lock, and leaves failures to `resume`. */
  drop(rolloverIds: string[]): void;
}

export interface RolloverTx extends CredentialTx {
  rollovers: Rollovers;
}

export interface RolloverHome<Tx = RolloverTx, By = Outbox> extends CredentialHome<Tx> {
  destination: By;
}

/** What the holder sends back to show that the token arrived. */
export function deliveryDigest(token: string): string {
  return digest("delivery", token);
}

export function fingerprintOf(deliveryDigest: string): string {
  return digest("acknowledgement", deliveryDigest);
}

/** Whether this is the new token of the handover. */
export function carries({ fingerprint }: Rollover, token: string | undefined): boolean {
  return !!token && fingerprintOf(deliveryDigest(token)) === fingerprint;
}

/** When the overlap began, if one is running. */
export function overlapStart({ state, acknowledgedAt, recalledAt }: Rollover): number | null {
  return state === "acknowledged" ? acknowledgedAt : state === "recalled" ? recalledAt : null;
}

/** Whether the overlap is over. A jump of the clock does not end it. */
export function isDue(rollover: Rollover, clock: Clock): boolean {
  const start = overlapStart(rollover);
  return start !== null && rollover.overlap !== null && hasPassed(clock, start, rollover.overlap);
}

/** Whether the token should still be with the courier. */
export function inTransit({ state }: Rollover): boolean {
  return state === "committed" || state === "published";
}

/** For a hint. */
export function abortLine({ destination, rolloverId }: Rollover): string {
  return `\`peppermill${destination === OUTBOX ? " rollover" : "-deliver"} abort ${rolloverId}\``;
}

export function requireDestination(
  { rolloverId, destination }: Rollover,
  { name }: Destination,
): void {
  if (destination === name) return;
  throw new PeppermillError(
    "wrong_state",
    `${rolloverId} is a Worker's delivery, by ${destination}.`,
    "Use `peppermill-deliver` where it was started.",
  );
}

/** Refuses to replace a Worker's token anywhere but in its target. */
export async function requireUndelivered(tx: RolloverTx, credential: Credential): Promise<void> {
  const { credentialId, subject, state } = credential;
  if (!await tx.rollovers.isDelivered(credentialId)) return;
  throw new PeppermillError(
    "wrong_state",
    `Credential ${credentialId} is delivered to ${subject}, whose target would keep the old token.`,
    state === "active"
      ? `Run \`peppermill-deliver rotate ${quote(subject)}\`.`
      : `It is revoked. See \`peppermill-deliver status ${quote(subject)}\`.`,
  );
}

export async function requireRollover(tx: RolloverTx, rolloverId: string): Promise<Rollover> {
  const rollover = await tx.rollovers.get(rolloverId);
  if (rollover) return rollover;
  throw new PeppermillError(
    "not_found",
    `There is no rollover ${shorten(rolloverId)}.`,
    "See `peppermill rollover list`.",
  );
}
