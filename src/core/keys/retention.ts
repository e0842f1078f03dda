/** When a retired pepper may be destroyed. @module */
import { digest } from "../../platform/digest.ts";
import { DAY, formatInstant, formatOptional } from "../../platform/time.ts";
import { provenTime, timeOf } from "../ledger/clock.ts";
import { drainCommand } from "./drain_commands.ts";
import type { Key } from "./key.ts";
import { MOST_REFERENCES, type References, type ReferenceTx } from "./references.ts";

/** How old each kind of record must be before its pepper may be destroyed. */
export interface Retention {
  acknowledgements: number;
  audit: number;
  backup: number;
}

export const LEAST_RETENTION: Retention = {
  acknowledgements: 7 * DAY,
  audit: 30 * DAY,
  backup: 30 * DAY,
};
export const MOST_RETENTION = 10 * 365 * DAY;

export function policyDigest({ acknowledgements, audit, backup }: Retention): string {
  return digest("retention", `${acknowledgements}`, `${audit}`, `${backup}`);
}

export interface Blocker {
  reason: string;
  /** When it ends by itself, if it does. */
  until: string | null;
  fix: string | null;
}

export function describeBlockers(blockers: Blocker[]): string {
  return blockers.map(({ reason, until }) => until ? `${reason}, until ${until}` : reason).join(
    "; ",
  );
}

export const CONFIRM_CLOCK = "peppermill clock confirm";

/**
 * What stops the pepper's destruction: its users, and the periods of `retention` if that is given.
 * Only time that was witnessed or confirmed ends any of them.
 */
export async function blockersOf(
  tx: ReferenceTx,
  key: Key,
  retention?: Retention,
): Promise<Blocker[]> {
  async function blockersAt(time: number): Promise<Blocker[]> {
    const references = await tx.references(key.keyId, time);
    const periods = retention ? periodsOf(key, references, retention, time) : [];
    return [...usersOf(key, references), ...periods];
  }
  const clock = await tx.clock();
  const proven = provenTime(clock);
  const shown = timeOf(clock);
  const blockers = await blockersAt(proven);
  if (blockers.length === 0 || (await blockersAt(shown)).length > 0) return blockers;
  const reason = `time that was not witnessed: the clock has shown ${formatInstant(shown)}, ` +
    `and is known to be right only up to ${formatInstant(proven)}`;
  return [{ reason, until: null, fix: CONFIRM_CLOCK }];
}

/** Credentials and rollovers that still need the pepper. */
function usersOf({ keyId }: Key, references: References): Blocker[] {
  const blockers: Blocker[] = [];
  const many = (count: number) => count < MOST_REFERENCES ? count : `${count} or more`;
  if (references.credentials > 0) {
    blockers.push({
      reason: `credentials that are valid now or later: ${many(references.credentials)}`,
      until: formatOptional(references.lastExpiry),
      fix: drainCommand(keyId),
    });
  }
  if (references.openRollovers > 0) {
    blockers.push({
      reason: `open rollovers: ${many(references.openRollovers)}`,
      until: null,
      fix: "peppermill rollover list",
    });
  }
  return blockers;
}

/** Retention periods that have not passed. */
function periodsOf(
  key: Key,
  references: References,
  retention: Retention,
  now: number,
): Blocker[] {
  const retiredAt = key.retiredAt ?? now;
  const starts: Record<keyof Retention, number | null> = {
    acknowledgements: references.lastAcknowledgedAt,
    audit: Math.max(retiredAt, references.lastVersionAt ?? 0),
    backup: retiredAt,
  };
  return (Object.keys(starts) as (keyof Retention)[]).flatMap((kind) => {
    const end = starts[kind] === null ? 0 : starts[kind] + retention[kind];
    return end > now
      ? { reason: `retention of ${kind}`, until: formatOptional(end), fix: null }
      : [];
  });
}
