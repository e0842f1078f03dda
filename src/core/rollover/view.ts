import { formatInstant, formatOptional } from "../../platform/time.ts";
import {
  type Handover,
  type HandoverState,
  inTransit,
  type Outbox,
  overlapStart,
} from "./rollover.ts";

/** A handover as users see it. */
export interface Rollover {
  rolloverId: string;
  state: HandoverState;
  /** `outbox`, unless it is a Worker's delivery. */
  courier: string;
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

export function describe(handover: Handover, courier: Outbox): Rollover {
  const { handoverId, state, subject, credentialId, keyId, predecessorId } = handover;
  return {
    rolloverId: handoverId,
    state,
    courier: handover.courier,
    subject,
    credentialId,
    keyId,
    predecessorId,
    path: inTransit(handover) && handover.courier === courier.name
      ? courier.address(handoverId)
      : null,
    createdAt: formatInstant(handover.createdAt),
    dueAt: formatOptional(dueAt(handover)),
  };
}

export function dueAt(handover: Handover): number | null {
  const start = overlapStart(handover);
  return start !== null && handover.overlap !== null ? start + handover.overlap : null;
}
