/**
 * A handover brings a new credential to its holder before the old one is revoked:
 * stage → commit → publish → acknowledge → revoke the predecessor.
 * @module
 */
import { digest } from "../core/digest.ts";
import { PeppermillError } from "../core/errors.ts";
import { shorten } from "../core/fields.ts";
import type { CredentialHome, CredentialTx } from "../credentials/credential.ts";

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
  /** Only those whose overlap has ended by then. */
  dueAt?: number;
  after?: string;
  limit: number;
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
   * Live credentials on a key, of enabled subjects, whose replacement is not published yet. Those
   * that another courier delivered are left to it.
   */
  undrained(keyId: string, courier: string, now: number, limit: number): Promise<string[]>;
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
  /** Where publishing replaces the holder's token: puts that back, and bars any later `publish`. */
  recall?(handoverId: string): Later<void>;
  /** Deletes what plaintext the holder does not need. */
  discard(handoverId: string): Later<void>;
}

export const OUTBOX = "outbox";

/** The courier whose holders fetch their tokens, and acknowledge them. */
export interface Outbox extends Courier {
  inventory(): { handoverId: string; published: boolean }[];
  /** Where the holder finds the token. */
  address(handoverId: string): string;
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

export async function requireHandover(tx: HandoverTx, handoverId: string): Promise<Handover> {
  const handover = await tx.handovers.get(handoverId);
  if (handover) return handover;
  throw new PeppermillError(
    "not_found",
    `There is no rollover ${shorten(handoverId)}.`,
    "See `peppermill rollover list`.",
  );
}
