/** What the operator learns: counters for Prometheus, and a log of why requests were refused. @module */
import type { PeppermillError } from "../core/errors.ts";
import { formatInstant, SECOND } from "../core/time.ts";
import type { Decision } from "./guard.ts";

/** Each reason gets this many lines in each period. The rest are counted. */
const LINES = 5;
const PERIOD = 10 * SECOND;

export class Monitor {
  /** Keys of the catalog whose files this gate lacks. Only a cluster's gate looks. */
  lackingKeys: string[] = [];
  readonly #log: (line: string) => void;
  readonly #counts: Record<Decision["outcome"], number> = {
    valid: 0,
    missing: 0,
    malformed: 0,
    unknown: 0,
    wrong_secret: 0,
    revoked: 0,
    disabled: 0,
    expired: 0,
    pending: 0,
    insufficient_scope: 0,
    rate_limited: 0,
    unavailable: 0,
  };
  readonly #budgets = new Map<string, { since: number; lines: number; suppressed: number }>();

  constructor(log: (line: string) => void) {
    this.#log = log;
  }

  readonly observe = (decision: Decision): Decision => {
    this.#counts[decision.outcome]++;
    if (decision.outcome === "valid") return decision;
    const error = "error" in decision ? decision.error : undefined;
    this.report(decision.outcome, error, decision.credential?.credentialId);
    return decision;
  };

  /** Logs one JSON line. Nothing that the caller sent is ever in it. */
  report(reason: string, error?: PeppermillError, credentialId?: string): void {
    const now = performance.now();
    let budget = this.#budgets.get(reason);
    if (!budget || now - budget.since > PERIOD) {
      this.#budgets.set(
        reason,
        budget = { since: now, lines: 0, suppressed: budget?.suppressed ?? 0 },
      );
    }
    if (budget.lines++ >= LINES) return void budget.suppressed++;
    this.#log(JSON.stringify({
      at: formatInstant(Date.now()),
      reason,
      credentialId,
      ...error && { code: error.code, message: error.message, hint: error.hint },
      suppressed: budget.suppressed || undefined,
    }));
    budget.suppressed = 0;
  }

  /** The Prometheus text format. The labels are a fixed set. */
  metrics(ready: boolean): string {
    return [
      "# HELP peppermill_gate_decisions_total Tokens checked, by outcome.",
      "# TYPE peppermill_gate_decisions_total counter",
      ...Object.entries(this.#counts)
        .map(([outcome, count]) =>
          `peppermill_gate_decisions_total{outcome="${outcome}"} ${count}`
        ),
      "# HELP peppermill_gate_ready Whether the store, the clock and the active key can be trusted.",
      "# TYPE peppermill_gate_ready gauge",
      `peppermill_gate_ready ${+ready}`,
      "# HELP peppermill_gate_keys_lacking Keys of a cluster that have not reached this gate.",
      "# TYPE peppermill_gate_keys_lacking gauge",
      `peppermill_gate_keys_lacking ${this.lackingKeys.length}`,
      "",
    ].join("\n");
  }
}
