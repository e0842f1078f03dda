/**
 * A rollover brings a new token to its holder before the old one ends:
 * stage → commit → publish → acknowledge → revoke the old credential.
 * @module
 */
import { digest } from "../../platform/digest.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { shorten } from "../../platform/fields.ts";
import { quote } from "../../platform/shell.ts";
import type { Credential, CredentialHome, CredentialTx } from "../credentials/credential.ts";
import { type Clock, hasPassed } from "../ledger/clock.ts";

/** A delivery is `recalled` from the decision to abort it until its new credential is revoked. */
export const OPEN_STATES = ["committed", "published", "acknowledged", "recalled"] as const;
export const ROLLOVER_STATES = [...OPEN_STATES, "completed", "aborted"] as const;
export type RolloverState = typeof ROLLOVER_STATES[number];

export interface Rollover {
  rolloverId: string;
  state: RolloverState;
  /** The name of the one destination that has its token. */
  destination: string;
  subject: string;
  credentialId: string;
  keyId: string;
  /** The old credential. It is null for a holder's first. */
  predecessorId: string | null;
  predecessorKeyId: string | null;
  /** A digest of `deliveryDigest`, so that it can check an acknowledgement but not make one. */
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

/** A credential that is about to expire, and that no open rollover is replacing. */
export interface Expiring {
  credentialId: string;
  /** The open rollover that is still bringing it to its holder. */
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
  /** The `deliveryDigest` of its token, until the rollover is compacted. */
  digest(rolloverId: string): Promise<string | undefined>;
  /**
   * Live credentials on a pepper, of enabled subjects, whose replacement is not published yet: either
   * those that are replaced through the outbox, or those of Workers.
   */
  undrained(keyId: string, of: "outbox" | "workers", now: number, limit: number): Promise<string[]>;
  /** It leaves out the credentials of disabled subjects. */
  expiring(from: number, to: number, limit: number): Promise<Expiring[]>;
  /** Whether a Worker's target is where this credential's token belongs. */
  isDelivered(credentialId: string): Promise<boolean>;
  /** When the subject's first credential with this expiry was made. */
  firstIssued(subject: string, expiresAt: number): Promise<number>;
  /** Follows each chain of rollovers that starts here to its first credential that is live. */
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
  /** The token, staged or published, if the destination still has it. */
  read(rolloverId: string): Later<string | undefined>;
  /** Puts the staged token where its holder looks. */
  publish(rolloverId: string): Later<void>;
  /** Deletes what plaintext the holder does not need. */
  discard(rolloverId: string): Later<void>;
}

export const OUTBOX = "outbox";

/** The destination from which holders fetch their tokens, and then acknowledge them. */
export interface Outbox extends Destination {
  /** Keeps the token where its holder does not look yet. */
  stage(rolloverId: string, token: string): Later<void>;
  inventory(): { rolloverId: string; published: boolean }[];
  /** Where the holder finds the token. */
  address(rolloverId: string): string;
  /** Deletes the files of revoked tokens. It waits for no lock, and leaves failures to `resume`. */
  drop(rolloverIds: string[]): void;
}

export interface RolloverTx extends CredentialTx {
  rollovers: Rollovers;
}

export interface RolloverHome<Tx = RolloverTx, To = Outbox> extends CredentialHome<Tx> {
  destination: To;
}

/** What the holder sends back to show that the token arrived. */
export function deliveryDigest(token: string): string {
  return digest("delivery", token);
}

export function fingerprintOf(deliveryDigest: string): string {
  return digest("acknowledgement", deliveryDigest);
}

/** Whether this is the new token of the rollover. */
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

/** Whether the new token is still on its way: neither acknowledged nor given up. */
export function inTransit({ state }: Rollover): boolean {
  return state === "committed" || state === "published";
}

/** Whether it goes to a Worker's file or Secret, and not to the outbox. */
export function isDelivery({ destination }: Rollover): boolean {
  return destination !== OUTBOX;
}

/** The command that aborts it, in backticks for a hint. */
export function abortLine(rollover: Rollover): string {
  const program = isDelivery(rollover) ? "peppermill-deliver" : "peppermill rollover";
  return `\`${program} abort ${rollover.rolloverId}\``;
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
  const message = `There is no rollover ${shorten(rolloverId)}.`;
  throw new PeppermillError("not_found", message, "See `peppermill rollover list`.");
}
