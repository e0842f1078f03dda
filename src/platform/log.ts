/** The log of a resident process: why it refused, within a budget that no flood can exceed. @module */
import type { PeppermillError } from "./errors.ts";
import type { LogStream } from "./log_stream.ts";
import { formatInstant, SECOND } from "./time.ts";

/** Each reason gets this many lines in each period. The rest are counted. */
const LINES = 5;
const PERIOD = 10 * SECOND;

/** Logs one JSON line. Nothing that the caller sent is ever in it. */
export type Report = (reason: string, error?: PeppermillError, credentialId?: string) => void;

export function boundedLog(stream: LogStream): Report {
  const budgets = new Map<string, { since: number; lines: number; suppressed: number }>();
  return (reason, error, credentialId) => {
    const now = performance.now();
    let budget = budgets.get(reason);
    if (!budget || now - budget.since > PERIOD) {
      budgets.set(reason, budget = { since: now, lines: 0, suppressed: budget?.suppressed ?? 0 });
    }
    if (budget.lines++ >= LINES) return void budget.suppressed++;
    stream.write(JSON.stringify({
      at: formatInstant(Date.now()),
      reason,
      credentialId,
      ...error && { code: error.code, message: error.message, hint: error.hint },
      suppressed: budget.suppressed || undefined,
      dropped: stream.dropped || undefined,
    }));
    budget.suppressed = 0;
  };
}
