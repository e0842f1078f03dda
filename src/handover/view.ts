import { formatInstant, formatOptional } from "../core/time.ts";
import { type Courier, type Handover, type HandoverState, inTransit } from "./handover.ts";

/** A handover as users see it. */
export interface Rollover {
  rolloverId: string;
  state: HandoverState;
  subject: string;
  credentialId: string;
  keyId: string;
  predecessorId: string | null;
  /** Where the token is, until it is acknowledged. */
  path: string | null;
  createdAt: string;
  /** When `rollover complete --due` will revoke the predecessor. */
  dueAt: string | null;
}

export function describe(handover: Handover, courier: Courier): Rollover {
  const { handoverId, state, subject, credentialId, keyId, predecessorId, overlap } = handover;
  const due = state === "acknowledged" && overlap !== null;
  return {
    rolloverId: handoverId,
    state,
    subject,
    credentialId,
    keyId,
    predecessorId,
    path: inTransit(handover) ? courier.address(handoverId) : null,
    createdAt: formatInstant(handover.createdAt),
    dueAt: formatOptional(due ? handover.acknowledgedAt! + overlap : null),
  };
}
