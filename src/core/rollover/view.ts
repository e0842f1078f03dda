import { formatInstant, formatOptional } from "../../platform/time.ts";
import {
  inTransit,
  isDelivery,
  type Outbox,
  overlapStart,
  type Rollover,
  type RolloverState,
} from "./rollover.ts";

/** A rollover as users see it. */
export interface RolloverView {
  rolloverId: string;
  state: RolloverState;
  /** The destination: `outbox`, unless it is a Worker's delivery. */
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

export function describe(rollover: Rollover, outbox: Outbox): RolloverView {
  const { rolloverId, state, subject, credentialId, keyId, predecessorId } = rollover;
  return {
    rolloverId,
    state,
    courier: rollover.destination,
    subject,
    credentialId,
    keyId,
    predecessorId,
    path: inTransit(rollover) && !isDelivery(rollover) ? outbox.address(rolloverId) : null,
    createdAt: formatInstant(rollover.createdAt),
    dueAt: formatOptional(dueAt(rollover)),
  };
}

export function dueAt(rollover: Rollover): number | null {
  const start = overlapStart(rollover);
  return start !== null && rollover.overlap !== null ? start + rollover.overlap : null;
}
