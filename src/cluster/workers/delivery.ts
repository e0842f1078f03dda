/** A delivery is a rollover to the file or Secret from which a Worker reads its token. @module */
import type { CredentialHome } from "../../core/credentials/credential.ts";
import type { Rollover, RolloverTx } from "../../core/rollover/rollover.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { shorten } from "../../platform/fields.ts";
import type { Revision } from "./revision.ts";
import type { Target } from "./target.ts";

/** With more stages than this, something else is making them, and `cleanup` refuses to run. */
export const MOST_STAGES = 128;

/** The most open deliveries of one transport. It is below `MOST_STAGES` to leave room for orphans. */
export const MOST_OPEN = 100;

export const [USUAL_PAGE, LARGEST_PAGE] = [16, 64];

export interface Delivery extends Rollover {
  target: Target;
  /** It grows with each delivery to the Worker or to its target. */
  generation: number;
  /** Whether its publication was recorded. A Worker can open a session before it is. */
  published: boolean;
  /** Whether its new credential is revoked. */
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
  /** Enabled Workers of these transports whose live credential is on the pepper, with no delivery open. */
  undrained(keyId: string, destinations: string[], now: number, limit: number): Promise<string[]>;
  /** The newest unrevoked credential that a restore left, with no token, for a delivery that it lost. */
  tokenless(subject: string): Promise<string | undefined>;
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
export interface Snapshot {
  content: string | undefined;
  revision: Revision;
  /** Sets both, durably. False, with nothing changed, if the target is no longer as it was seen. */
  replace(content: string | undefined, revision: Revision): Promise<boolean>;
}

/** Files on this machine, or the Secrets of one Kubernetes cluster. */
export interface Transport<To = Target> {
  /** Names its set of stages, and is recorded as the destination of each of its deliveries. */
  readonly name: string;
  /** Never replaces a stage. */
  stage(rolloverId: string, staged: StagedTokens): Promise<Stage>;
  find(rolloverId: string): Promise<Stage | undefined>;
  /** All stages, or else more than `MOST_STAGES` of them. */
  inventory(): Promise<Omit<Stage, "staged">[]>;
  /** Undefined if the folder or the Secret does not exist. */
  snapshot(target: To): Promise<Snapshot | undefined>;
  /** Restarts the Worker for a revision, once, if its target asks for that. */
  restart?(target: To, revision: Revision): Promise<void>;
}

export interface DeliveryHome<Tx = DeliveryTx> extends CredentialHome<Tx> {
  /** Throws if the site has none for such a target. */
  transportFor(target: Target): Transport;
  /** The transports that may have stages. */
  transports(): Transport[];
}

export async function requireDelivery(tx: DeliveryTx, deliveryId: string): Promise<Delivery> {
  const delivery = await tx.deliveries.get(deliveryId);
  if (delivery) return delivery;
  const message = `There is no delivery ${shorten(deliveryId)}.`;
  throw new PeppermillError("not_found", message, "See `peppermill-deliver status`.");
}

export function loadDelivery({ store }: DeliveryHome, deliveryId: string): Promise<Delivery> {
  return store.read((tx) => requireDelivery(tx, deliveryId));
}

/** The transport that has this delivery's stage, if it is one of this process's. */
export function ownTransport(home: DeliveryHome, { destination }: Delivery): Transport | undefined {
  return home.transports().find(({ name }) => name === destination);
}
