/**
 * A clock is judged against the *mark*: the time of the last audit event. A suspect clock never
 * moves the mark, so nothing needs mending once the clock is right again.
 * @module
 */
import { PeppermillError } from "./errors.ts";
import { DAY, formatInstant, HOUR } from "./time.ts";

/** No home is older than this. It stands in for the mark until the first event. */
export const EARLIEST = Date.UTC(2026, 0, 1);

/** The longest silence that is believed. It is under a year, so that a wrong year is caught. */
const LONGEST_GAP = 300 * DAY;
const LONGEST_FIRST_GAP = 10 * 365 * DAY;

/** The time by which things expire. It never goes back before the mark. */
export function timeOf({ now, mark }: { now: number; mark: number | null }): number {
  return Math.max(now, mark ?? now);
}

/** Why `now` cannot date a change, if it cannot. */
export function clockFault(now: number, mark: number | null): PeppermillError | undefined {
  const reference = mark ?? EARLIEST;
  const behind = now < reference - HOUR;
  if (!behind && now <= reference + (mark ? LONGEST_GAP : LONGEST_FIRST_GAP)) return undefined;
  return new PeppermillError(
    "clock_suspect",
    `The clock reads ${formatInstant(now)}, ${behind ? "before" : "long after"} ` +
      `${mark ? "the last recorded change" : "this release"} (${formatInstant(reference)}).`,
    "Set the clock. If it is right, run `peppermill clock confirm`.",
  );
}

/**
 * Whether `now` is too far back to tell what has expired. The mark itself can be wrong by one
 * believed gap, so a smaller difference must not stop verification.
 */
export function clockLost(now: number, mark: number): boolean {
  return now < EARLIEST || now < mark - LONGEST_GAP;
}
