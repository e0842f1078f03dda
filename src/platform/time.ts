/** Instants are milliseconds since 1970, and durations are milliseconds. @module */

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** The expiry of what does not expire: the last instant that RFC 3339 can write. */
export const NEVER = 253_402_300_799_999;

const UNITS: Record<string, number> = {
  s: SECOND,
  m: MINUTE,
  h: HOUR,
  d: DAY,
  w: 7 * DAY,
  y: 365 * DAY,
};

/** Reads `90d`, `12h` and the like, up to 100 years. */
export function parseDuration(text: string): number | undefined {
  const match = /^(\d{1,10})([smhdwy])$/.exec(text);
  const duration = match ? Number(match[1]) * UNITS[match[2]] : Infinity;
  return duration <= 100 * UNITS.y ? duration : undefined;
}

const INSTANT =
  /^(\d{4}-\d\d-\d\d)(?:[T ]([01]\d|2[0-3]):\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d))?$/;

/** Reads an RFC 3339 instant, or a bare date as its first moment in UTC. */
export function parseInstant(text: string): number | undefined {
  const date = INSTANT.exec(text.toUpperCase())?.[1];
  const at = Date.parse(text.toUpperCase().replace(" ", "T"));
  if (!date || !(at >= 0 && at <= NEVER)) return undefined;
  // Date.parse carries 30 February over into March.
  return formatInstant(Date.parse(date)).startsWith(date) ? at : undefined;
}

export function formatInstant(at: number): string {
  return new Date(at).toISOString();
}

/** As `formatInstant`, with null for "not yet", "always" and "never". */
export function formatOptional(at: number | null | undefined): string | null {
  return at && at !== NEVER ? formatInstant(at) : null;
}

export function pause(duration: number): Promise<void> {
  return new Promise((done) => setTimeout(done, duration));
}

/** Waits for `pending`, and after `patience` rejects with the error that `late` makes. */
export function within<T>(patience: number, pending: Promise<T>, late: () => Error): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(late()), patience);
    pending.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
