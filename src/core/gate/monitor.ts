/** Counts a gate's decisions for Prometheus, and reports each refusal. @module */
import { boundedLog, type Report } from "../../platform/log.ts";
import type { LogStream } from "../../platform/log_stream.ts";
import type { Decision } from "./guard.ts";

export class Monitor {
  /** Peppers of the catalog whose files this gate lacks. Only a cluster's gate looks. */
  lackingKeys: string[] = [];
  readonly report: Report;
  readonly #log: LogStream;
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

  constructor(log: LogStream) {
    this.#log = log;
    this.report = boundedLog(log);
  }

  readonly observe = (decision: Decision): Decision => {
    this.#counts[decision.outcome]++;
    if (decision.outcome === "valid") return decision;
    const error = "error" in decision ? decision.error : undefined;
    this.report(decision.outcome, error, decision.credential?.credentialId);
    return decision;
  };

  /** The Prometheus text format. The labels are a fixed set. */
  metrics(ready: boolean): string {
    return [
      "# HELP peppermill_gate_decisions_total Tokens checked, by outcome.",
      "# TYPE peppermill_gate_decisions_total counter",
      ...Object.entries(this.#counts)
        .map(([outcome, count]) =>
          `peppermill_gate_decisions_total{outcome="${outcome}"} ${count}`
        ),
      "# HELP peppermill_gate_ready Whether the store, the clock and the active pepper can be trusted.",
      "# TYPE peppermill_gate_ready gauge",
      `peppermill_gate_ready ${+ready}`,
      "# HELP peppermill_gate_keys_lacking Peppers of a cluster that have not reached this gate.",
      "# TYPE peppermill_gate_keys_lacking gauge",
      `peppermill_gate_keys_lacking ${this.lackingKeys.length}`,
      "# HELP peppermill_gate_log_lines_dropped_total Log lines that stderr did not take.",
      "# TYPE peppermill_gate_log_lines_dropped_total counter",
      `peppermill_gate_log_lines_dropped_total ${this.#log.dropped}`,
      "",
    ].join("\n");
  }
}
