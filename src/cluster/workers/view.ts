import { dueAt } from "../../core/rollover/view.ts";
import { formatInstant, formatOptional } from "../../platform/time.ts";
import type { Delivery } from "./delivery.ts";
import { describeTarget } from "./target.ts";

/** A delivery as users see it. It holds neither the token nor a digest of it. */
export interface DeliveryView {
  deliveryId: string;
  state: string;
  subject: string;
  target: string;
  generation: number;
  credentialId: string;
  keyId: string;
  predecessorId: string | null;
  /** What has to happen next. Null once it is closed. */
  waitsFor: string | null;
  createdAt: string;
  /** When `recover` will revoke the predecessor, or after a recall the new credential. */
  dueAt: string | null;
}

const WAITS_FOR = {
  committed: "publication",
  published: "observation",
  acknowledged: "overlap",
  recalled: "recall",
  completed: null,
  aborted: null,
};

export function view(delivery: Delivery): DeliveryView {
  const { rolloverId, state, subject, generation, credentialId, keyId, predecessorId } = delivery;
  const needsAbort = delivery.revoked && WAITS_FOR[state] && state !== "recalled";
  return {
    deliveryId: rolloverId,
    state: state === "acknowledged" ? "observed" : state,
    subject,
    target: describeTarget(delivery.target),
    generation,
    credentialId,
    keyId,
    predecessorId,
    waitsFor: needsAbort ? "abort" : WAITS_FOR[state],
    createdAt: formatInstant(delivery.createdAt),
    dueAt: formatOptional(dueAt(delivery)),
  };
}
