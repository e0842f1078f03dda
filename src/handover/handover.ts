/**
 * A handover brings a new credential to its holder before the old one is revoked:
 * stage → commit → publish → acknowledge → revoke the predecessor.
 * @module
 */
import { digest } from "../core/digest.ts";
import { PeppermillError } from "../core/errors.ts";
import { shorten } from "../core/fields.ts";
import type { CredentialHome, CredentialTx } from "../credentials/credential.ts";

export const OPEN_STATES = ["committed", "published", "acknowledged"] as const;
export const HANDOVER_STATES = [...OPEN_STATES, "completed", "aborted"] as const;
export type HandoverState = typeof HANDOVER_STATES[number];

export interface Handover {
  handoverId: string;
  state: HandoverState;
  subject: string;
  credentialId: string;
  keyId: string;
  /** Null for a first delivery. */
  predecessorId: string | null;
  predecessorKeyId: string | null;
  /** A digest of the delivery digest: it checks a proof, and is none. */
  fingerprint: string;
  /** How long after the acknowledgement the predecessor is due to be revoked. */
  overlap: number | null;
  createdAt: number;
  acknowledgedAt: number | null;
  closedAt: number | null;
}

export interface HandoverFilter {
  states: readonly HandoverState[];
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
    handover: Omit<Handover, "state" | "acknowledgedAt" | "closedAt">,
    digest: string,
  ): Promise<void>;
  /** Appends the next step. */
  advance(handoverId: string, state: HandoverState, at: number): Promise<void>;
  /** The delivery digest, until the handover is compacted. */
  digest(handoverId: string): Promise<string | undefined>;
  /** Live credentials on a key, of enabled subjects, whose replacement is not published yet. */
  undrained(keyId: string, now: number, limit: number): Promise<string[]>;
}

type Later<T> = T | Promise<T>;

/** Carries the token. Each call is durable, can be repeated, and runs inside a write transaction. */
export interface Courier {
  /** Keeps the token where the holder does not look yet. */
  stage(handoverId: string, token: string): Later<void>;
  /** The token, staged or published, if the courier still has it. */
  read(handoverId: string): Later<string | undefined>;
  publish(handoverId: string): Later<void>;
  /** Deletes the plaintext. */
  discard(handoverId: string): Later<void>;
  inventory(): Later<{ handoverId: string; published: boolean }[]>;
  /** Where the holder finds the token. */
  address(handoverId: string): string;
}

export interface HandoverTx extends CredentialTx {
  handovers: Handovers;
}

export interface HandoverHome<Tx = HandoverTx> extends CredentialHome<Tx> {
  courier: Courier;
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

export async function requireHandover(tx: HandoverTx, handoverId: string): Promise<Handover> {
  const handover = await tx.handovers.get(handoverId);
  if (handover) return handover;
  throw new PeppermillError(
    "not_found",
    `There is no rollover ${shorten(handoverId)}.`,
    "See `peppermill rollover list`.",
  );
}
