/** A delivery is a handover whose courier puts the token where a Worker reads it. @module */
import type { CredentialHome } from "../../core/credentials/credential.ts";
import type { Rollover, RolloverTx } from "../../core/rollover/rollover.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { shorten } from "../../platform/fields.ts";
import type { Target } from "./target.ts";

/** An inventory of more stages than this fails closed. */
export const MOST_STAGES = 128;

/** For one transport. It leaves room in the inventory for orphans. */
export const MOST_OPEN = 100;

export const [USUAL_PAGE, LARGEST_PAGE] = [16, 64];

export interface Delivery extends Rollover {
  target: Target;
  /** Grows with each delivery to a target. A recall counts half a generation more. */
  generation: number;
  /** Whether its publication was recorded. A Worker can be quicker than that. */
  published: boolean;
  /** Whether its own credential is. */
  revoked: boolean;
}

export interface Deliveries {
  get(rolloverId: string): Promise<Delivery | undefined>;
  /** The one with the highest generation. */
  latest(of: { subject: string } | { place: string }): Promise<Delivery | undefined>;
  /** In the order of their IDs. */
  open(filter: { destination?: string; after?: string; limit: number }): Promise<Delivery[]>;
  add(
    delivery: Pick<Delivery, "rolloverId" | "subject" | "target" | "generation"> & {
      place: string;
    },
  ): Promise<void>;
  /** Enabled Workers of these couriers whose live credential is on the key, with no delivery open. */
  undrained(keyId: string, destinations: string[], now: number, limit: number): Promise<string[]>;
  /** The newest unrevoked credential that a restore left, with no token, for a delivery that it lost. */
  standIn(subject: string): Promise<string | undefined>;
}

export interface DeliveryTx extends RolloverTx {
  deliveries: Deliveries;
}

/** A new token, and the one that it replaces, which a recall puts back. */
export interface StagedTokens {
  token: string;
  previous?: string;
}

export interface Stage {
  rolloverId: string;
  /** Undefined if it is not what was staged. */
  staged: StagedTokens | undefined;
  /** Deletes this very stage. That it is already gone is no error. */
  remove(): Promise<void>;
}

/** A target at one moment. */
export interface Sight {
  content: string | undefined;
  generation: number;
  /** Sets both, durably. False, with nothing changed, if the target is no longer as it was seen. */
  replace(content: string | undefined, generation: number): Promise<boolean>;
}

/** Files on this machine, or the Secrets of one Kubernetes cluster. */
export interface Transport<To = Target> {
  /** Differs between two sets of stages. */
  readonly name: string;
  /** Never replaces a stage. */
  stage(rolloverId: string, staged: StagedTokens): Promise<Stage>;
  find(rolloverId: string): Promise<Stage | undefined>;
  /** All stages, or else more than `MOST_STAGES` of them. */
  inventory(): Promise<Omit<Stage, "staged">[]>;
  /** Undefined if the folder or the Secret does not exist. */
  look(target: To): Promise<Sight | undefined>;
  /** Restarts the Worker for a generation, once, if its target asks for that. */
  roll?(target: To, generation: number): Promise<void>;
}

export interface DeliveryHome<Tx = DeliveryTx> extends CredentialHome<Tx> {
  /** Throws if the site has none for such a target. */
  transportFor(target: Target): Transport;
  /** Those that may have stages. */
  transports(): Transport[];
}

export async function requireDelivery(tx: DeliveryTx, deliveryId: string): Promise<Delivery> {
  const delivery = await tx.deliveries.get(deliveryId);
  if (delivery) return delivery;
  throw new PeppermillError(
    "not_found",
    `There is no delivery ${shorten(deliveryId)}.`,
    "See `peppermill-deliver status`.",
  );
}

/** The transport that has this delivery's stage, if it is one of this process's. */
export function ownTransport(home: DeliveryHome, { destination }: Delivery): Transport | undefined {
  return home.transports().find(({ name }) => name === destination);
}
