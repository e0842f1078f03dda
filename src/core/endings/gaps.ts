/** What the journal cannot tell a database that is being restored. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { DAY, formatOptional } from "../../platform/time.ts";
import { lastEvent } from "../ledger/audit.ts";
import type { Contents, EndingsFolder, EndingsTx, Entry, Note, Period } from "./entry.ts";

/** A job that could not reach the journal may have run again within this time. */
const UNREACHABLE_FOR = 90 * DAY;

export interface Evidence {
  /** Undefined if the journal is missing. */
  journal?: Contents;
  note?: Note;
  /** The last entries of their topics that the database lacks. */
  lacking: Entry[];
}

/** The periods since `asOf` in which something may have been ended that the journal does not hold. */
export async function unknownPeriods(
  tx: EndingsTx,
  { journal, note, lacking }: Evidence,
  asOf: number,
  now: number,
): Promise<Period[]> {
  const since = (from: number | null | undefined, until?: number): Period => (
    { from: formatOptional(Math.max(from ?? 0, asOf)), until: formatOptional(until) }
  );
  if (!journal) return [since(asOf)];

  const tail = journal.entries.at(-1);
  // A note that names a later entry than the journal's last shows a gap at the journal's end.
  const behind = note && note.seq > (tail?.seq ?? 0) ? [{ from: tail?.at, until: note }] : [];
  const periods: Period[] = [];
  for (const { from, until } of [...journal.gaps, ...behind]) {
    if (!until || !await tx.endings.holds(until)) periods.push(since(from, until?.at));
  }

  // An earlier restore accepted a gap, so the journal that it wrote has that gap too.
  for (const { at, detail } of lacking) {
    for (const { from, until } of detail?.unknownPeriods ?? []) {
      const end = until ? Date.parse(until) : at;
      if (end >= asOf) periods.push(since(Date.parse(from!), end));
    }
  }

  // A job that could write neither the journal nor the note has said so in the audit log.
  const action = "endings.unreachable";
  const unreachable = lacking.findLast((entry) => entry.action === action) ??
    await lastEvent(tx, action);
  if (unreachable && unreachable.at > now - UNREACHABLE_FOR) periods.push(since(tail?.at));
  return periods;
}

export function describePeriods(periods: Period[]): string {
  return periods.map(({ from, until }) => `from ${from} to ${until ?? "the loss"}`).join(", and ");
}

export function gapRefusal(
  { path }: EndingsFolder,
  { journal }: Evidence,
  unknown: Period[],
): PeppermillError {
  return new PeppermillError(
    "period_unknown",
    `The journal of endings in ${path} ${journal ? "is not whole" : "is missing"}, so it is ` +
      `unknown what was revoked, rotated or disabled ${describePeriods(unknown)}.`,
    "Mount the backup device, or put its contents back. If that cannot be done, add " +
      "`--accept-gap`: whatever was ended in that time then works again, until you end it anew.",
  );
}
