/** From a token and the required scopes to a decision. The gate and the library share it. @module */
import type { PeppermillError } from "../../platform/errors.ts";
import type { UsageRecorder } from "../credentials/usage.ts";
import { type Denial, type Found, holds, type Verifier } from "../credentials/verify.ts";
import { RateLimiter } from "./rate.ts";

export type Decision =
  | { outcome: "valid" | "insufficient_scope"; credential: Found }
  | { outcome: "rate_limited"; credential: Found; retryAfter: number }
  | { outcome: Denial; credential?: Found }
  | { outcome: "unavailable"; credential?: Found; error: PeppermillError };

export class Guard {
  #limiter = new RateLimiter();

  constructor(readonly verifier: Verifier, readonly usage?: UsageRecorder) {
    // Both are kept by slot, and a restored database gives the slots of lost credentials to new ones.
    verifier.onRestore = () => {
      this.#limiter = new RateLimiter();
      usage?.forget();
    };
  }

  /** Only a request that is let in counts against the rate. Any with a valid token is a use. */
  decide<T>(
    token: string | undefined,
    scopes: readonly string[],
    answer: (decision: Decision) => T,
  ): Promise<T> {
    return new Promise((resolve) =>
      this.verifier.submit(token, (verdict) => {
        if (verdict.outcome !== "valid") return resolve(answer(verdict));
        const { credential } = verdict;
        this.usage?.note(credential.slot, verdict.at);
        if (!holds(credential, scopes)) {
          return resolve(answer({ outcome: "insufficient_scope", credential }));
        }
        const retryAfter = credential.rate &&
          this.#limiter.charge(credential.slot, credential.rate);
        resolve(answer(retryAfter ? { outcome: "rate_limited", credential, retryAfter } : verdict));
      })
    );
  }
}
