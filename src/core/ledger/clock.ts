/**
 * What is known of the time. A clock can say anything, so it is judged against two records: the
 * time of the last audit event, and the time that was *witnessed*.
 * @module
 */
import { PeppermillError } from "../../platform/errors.ts";
import { DAY, formatInstant, HOUR, MINUTE } from "../../platform/time.ts";

/** No home is older than this. Before the first audit event, the clock is judged against it. */
export const EARLIEST = Date.UTC(2026, 0, 1);

/** Two readings of the clock that are at most this far apart witness the time between them. */
const LONGEST_STEP = 2 * DAY;

/** Witnessed time is written down at most this often. */
const SAVE_EVERY = MINUTE;

/** The longest time between two changes that is believed. It is under a year, so that a wrong year is caught. */
const LONGEST_GAP = 300 * DAY;
const LONGEST_FIRST_GAP = 10 * 365 * DAY;

export const SET_OR_CONFIRM = "Set the clock. If it is right, run `peppermill clock confirm`.";

export interface Witness {
  /** How far time is known to have got. After a jump of the clock it lags, and still advances. */
  witnessed: number;
  /** What the clock read then. */
  seen: number;
  /** What it read just after its last jump. */
  since: number;
  /** The part of `witnessed` that was only taken from the clock, when the record began. */
  assumed: number;
  /** Counts `clock confirm`. A record from before the last one no longer counts. */
  confirmations: number;
}

export interface Clock {
  now: number;
  lastEventAt: number | null;
  /** As of `now`. */
  witness: Witness;
  /** Whether the stored record is due to be brought up to `witness`. */
  outdated: boolean;
}

/** The record, carried forward to `now`. `elapsed` is what a monotonic clock counted meanwhile. */
export function advance(record: Witness, now: number, elapsed?: number): Witness {
  const step = now - record.seen;
  // Before a jump, time may have gone on for `SAVE_EVERY` without being written down.
  const passed = elapsed ?? (step > LONGEST_STEP ? SAVE_EVERY : Math.max(step, 0));
  const reached = record.witnessed + passed;
  return {
    witnessed: Math.max(record.witnessed, now - reached > LONGEST_STEP ? reached : now),
    seen: now,
    since: Math.abs(step - passed) > LONGEST_STEP ? now : record.since,
    assumed: record.assumed,
    confirmations: record.confirmations,
  };
}

/** The record with more confirmations, or else more time. Only a confirmation resets `assumed`. */
export function better(one: Witness, other: Witness): Witness {
  if (one.confirmations !== other.confirmations) {
    return one.confirmations > other.confirmations ? one : other;
  }
  return other.witnessed > one.witnessed ? { ...other, assumed: one.assumed } : one;
}

/** From what the database holds, and on the edge from the gate's last heartbeat. */
export function clockOf(
  now: number,
  lastEventAt: number | null,
  stored?: Witness,
  heartbeat?: Witness,
): Clock {
  const own = stored ? advance(stored, now) : firstWitness(now, lastEventAt ?? now);
  const witness = heartbeat ? better(own, advance(heartbeat, now)) : own;
  return {
    now,
    lastEventAt,
    witness,
    outdated: !stored || Math.abs(now - stored.seen) > SAVE_EVERY,
  };
}

/** A home with no record yet may have served for months, so its clock is believed for verdicts. */
function firstWitness(now: number, lastEventAt: number): Witness {
  const assumed = now - lastEventAt > LONGEST_STEP ? now - lastEventAt : 0;
  const witnessed = Math.max(now, lastEventAt);
  return { witnessed, seen: now, since: assumed ? now : 0, assumed, confirmations: 0 };
}

/** The time that has surely been reached. Only this can justify what cannot be undone. */
export function provenTime({ witness }: Clock): number {
  return witness.witnessed - witness.assumed;
}

/** The earliest that it can be now, for a verdict. */
export function earliestTime(clock: Clock): number {
  return Math.max(provenTime(clock), Math.min(clock.witness.witnessed, clock.now));
}

/** The latest that it can be now. Changes are dated with it, so it never goes back. */
export function timeOf(clock: Clock): number {
  return Math.max(clock.now, clock.lastEventAt ?? 0, provenTime(clock));
}

/** Whether `duration` has gone by since `start`, and not merely been jumped over. */
export function hasPassed(clock: Clock, start: number, duration: number): boolean {
  const steady = start >= clock.witness.since;
  return start + duration <= (steady ? timeOf(clock) : earliestTime(clock));
}

/** Why the clock cannot date a change, if it cannot. */
export function clockFault(clock: Clock): PeppermillError | undefined {
  const { now, lastEventAt } = clock;
  const suspect = (relation: string, reference: number) =>
    new PeppermillError(
      "clock_suspect",
      `The clock reads ${formatInstant(now)}, ${relation} ` +
        `${lastEventAt ? "the last recorded time" : "this release"} (${formatInstant(reference)}).`,
      SET_OR_CONFIRM,
    );
  const recorded = lastEventAt ?? EARLIEST;
  if (now < recorded - HOUR) return suspect("before", recorded);
  const reached = lastEventAt === null ? EARLIEST : Math.max(lastEventAt, provenTime(clock));
  const longestGap = lastEventAt ? LONGEST_GAP : LONGEST_FIRST_GAP;
  return now <= reached + longestGap ? undefined : suspect("long after", reached);
}

/** For an answer that depends on whether a jump of the clock was real. */
export function unwitnessed(clock: Clock): PeppermillError {
  return new PeppermillError(
    "clock_suspect",
    `The clock has shown ${formatInstant(timeOf(clock))}, and time was witnessed only up to ` +
      `${formatInstant(provenTime(clock))}.`,
    SET_OR_CONFIRM,
  );
}

/**
 * Whether `now` is too far back to tell what has expired. The last event's time can itself be ahead
 * by `LONGEST_GAP`, so a smaller difference must not stop verification.
 */
export function clockLost(now: number, lastEventAt: number | null): boolean {
  return now < EARLIEST || now < (lastEventAt ?? 0) - LONGEST_GAP;
}
