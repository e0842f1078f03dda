import { formatInstant, formatOptional } from "../../platform/time.ts";
import {
  inTransit,
  type Outbox,
  overlapStart,
  type Rollover,
  type RolloverState,
} from "./rollover.ts";

/** A handover as users see it. */
export interface RolloverView {
  rolloverId: string;
  state: RolloverState;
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

export function describe(rollover: Rollover, destination: Outbox): RolloverView {
  const { rolloverId, state, subject, credentialId, keyId, predecessorId } = rollover;
  return {
    rolloverId,
    state,
    courier: rollover.destination,
    subject,
    credentialId,
    keyId,
    predecessorId,
    path: inTransit(rollover) && rollover.destination === destination.name
      ? destination.address(rolloverId)
      : null,
    createdAt: formatInstant(rollover.createdAt),
    dueAt: formatOptional(dueAt(rollover)),
  };
}

export function dueAt(rollover: Rollover): number | null {
  const start = overlapStart(rollover);
  return start !== null && rollover.overlap !== null ? start + rollover.overlap : null;
}
