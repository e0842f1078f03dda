/** From a token and the required scopes to a decision. The gate and the library share it. @module */
import type { UsageRecorder } from "../credentials/usage.ts";
import { type Found, holds, type Verdict, type Verifier } from "../credentials/verify.ts";
import { RateLimiter } from "./rate.ts";

export type Decision =
  | { outcome: "valid" | "insufficient_scope"; credential: Found }
  | { outcome: "rate_limited"; credential: Found; retryAfter: number }
  | Exclude<Verdict, { outcome: "valid" }>;

export class Guard {
  #limiter = new RateLimiter();

  constructor(readonly verifier: Verifier, readonly usage?: UsageRecorder) {
    // Rates and uses are indexed by slot, and a restore gives lost credentials' slots to new ones.
    verifier.onRestore = () => {
      this.#limiter = new RateLimiter();
      usage?.forget();
    };
  }

  decide<T>(
    token: string | undefined,
    scopes: readonly string[],
    answer: (decision: Decision) => T,
  ): Promise<T> {
    return new Promise((resolve) =>
      this.verifier.submit(token, (verdict) => resolve(answer(this.#admit(verdict, scopes))))
    );
  }

  /** Every request with a valid token is a use. Only one that is let in counts against the rate. */
  #admit(verdict: Verdict, scopes: readonly string[]): Decision {
    if (verdict.outcome !== "valid") return verdict;
    const { credential } = verdict;
    this.usage?.note(credential.slot, verdict.at);
    if (!holds(credential, scopes)) return { outcome: "insufficient_scope", credential };
    const retryAfter = credential.rate && this.#limiter.charge(credential.slot, credential.rate);
    return retryAfter ? { outcome: "rate_limited", credential, retryAfter } : verdict;
  }
}
