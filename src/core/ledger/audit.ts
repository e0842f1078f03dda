import { PeppermillError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { formatInstant, formatOptional } from "../../platform/time.ts";
import { EARLIEST, type Witness } from "./clock.ts";
import {
  auditAs,
  type AuditEvent,
  bestTime,
  type Caller,
  type Done,
  type Ledger,
  mutate,
  type Stamp,
  type Store,
} from "./mutation.ts";

export interface AuditFilter {
  action?: string;
  subject?: string;
  credential?: string;
  key?: string;
  since?: number;
  until?: number;
  reverse?: boolean;
  /** The `seq` of the last event already seen. */
  after?: number;
  /** The highest `seq` to give. */
  through?: number;
  limit: number;
}

export interface AuditLog {
  events: { list(filter: AuditFilter): Promise<(AuditEvent & Stamp & { seq: number })[]> };
}

/** The latest event of this action, if there is one. */
export async function lastEvent(
  { events }: AuditLog,
  action: string,
): Promise<AuditEvent & Stamp & { seq: number } | undefined> {
  return (await events.list({ action, reverse: true, limit: 1 }))[0];
}

/** Audits something that Peppermill noticed by itself, outside any caller's mutation. */
export async function auditOwnEvent(tx: Ledger, event: AuditEvent): Promise<void> {
  await auditAs(tx, { actor: "peppermill" }, await bestTime(tx), newId())([event]);
}

export interface ClockTx extends Ledger {
  /** Replaces the record of witnessed time. */
  confirm(witness: Witness): Promise<void>;
}

/** The operator says that the clock is right, so the recorded and the witnessed time move to it. */
export function confirmClock(
  store: Store<ClockTx>,
  caller: Caller,
): Promise<Done<{ now: string }>> {
  return mutate(store, { caller, operation: "clock.confirm", request: {} }, async (tx, now) => {
    if (now < EARLIEST) {
      throw new PeppermillError(
        "clock_suspect",
        `The clock reads ${formatInstant(now)}, before this release.`,
        "Set the clock.",
      );
    }
    const { lastEventAt, witness } = await tx.clock();
    const confirmations = witness.confirmations + 1;
    await tx.confirm({ witnessed: now, seen: now, since: 0, assumed: 0, confirmations });
    const detail = { previous: formatOptional(lastEventAt) };
    return { result: { now: formatInstant(now) }, events: [{ action: "clock.confirm", detail }] };
  }, async (tx) => (await tx.clock()).now);
}
