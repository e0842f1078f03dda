/**
 * Verifies tokens against a home, in your own process. It never writes to the database.
 *
 * ```ts ignore
 * await using home = openHome("/var/lib/peppermill");
 * const result = await home.verify(token, { scopes: ["read"] });
 * if (result.ok) console.log(result.subject);
 * ```
 * @module
 */
import * as v from "valibot";
import { keepBeating } from "../core/credentials/heartbeat.ts";
import { UsageRecorder } from "../core/credentials/usage.ts";
import { type Principal, principalOf, Verifier } from "../core/credentials/verify.ts";
import { heartbeatWriter } from "../core/files/heartbeat.ts";
import { keyReader } from "../core/files/key_reader.ts";
import { usageWriter } from "../core/files/last_used.ts";
import { type Decision, Guard } from "../core/gate/guard.ts";
import { statusOf } from "../core/gate/http.ts";
import { sqliteLookup } from "../core/sqlite/lookup.ts";
import type { PeppermillError } from "../platform/errors.ts";
import { parse, record } from "../platform/fields.ts";
import { type HomeLocation, ScopeList, siteOf } from "./home.ts";

export type { HomeLocation, Principal };

/** Why a token was not let in. Tell the client the `status`, and no more. */
export interface Refusal {
  ok: false;
  /** What the gate would answer: 401, 403, 429 or 503. */
  status: number;
  reason: Exclude<Decision["outcome"], "valid">;
  /** With 429: seconds until a request will be admitted. */
  retryAfter?: number;
  /** With 503: what cannot be read or trusted. */
  error?: PeppermillError;
}

export type Verification = ({ ok: true } & Principal) | Refusal;

/** A home that is open for verification. Disposing of it closes the database. */
export interface Home extends AsyncDisposable {
  /**
   * Checks a token as the gate does, rate limit included. It is never stale, and rejects only for
   * a mistake in `options`.
   */
  verify(
    token: string | null | undefined,
    options?: { scopes?: readonly string[] },
  ): Promise<Verification>;
  close(): Promise<void>;
}

export interface OpenOptions {
  /** Records last-used times and witnessed time, as the gate does. It needs write access to the usage folder. */
  recordUse?: boolean;
}

/** Strict, because ignoring a misspelt `scopes` would let everybody in. */
const Options = record({ scopes: v.optional(ScopeList, []) });

/** Throws if there is no database, or one that cannot be read. */
export function openHome(location: HomeLocation, { recordUse }: OpenOptions = {}): Home {
  const site = siteOf(location);
  const lookup = sqliteLookup(site);
  // A database that is only locked is no reason to throw: each verification waits for it anew.
  Promise.resolve(lookup([])).catch(() => {});
  const verifier = new Verifier(lookup, keyReader(site.folders.keyring));
  const complain = ({ message }: PeppermillError) =>
    console.error(`Peppermill cannot record last use: ${message}`);
  const [usage, heartbeat] = recordUse
    ? [
      new UsageRecorder(usageWriter(site.folders.usage), () => verifier.witness(), complain),
      keepBeating(verifier, heartbeatWriter(site.folders.usage), complain),
    ]
    : [];
  const guard = new Guard(verifier, usage);

  async function close(): Promise<void> {
    await usage?.[Symbol.asyncDispose]();
    await heartbeat?.[Symbol.asyncDispose]();
    lookup[Symbol.dispose]();
  }

  return {
    verify: async (token, options = {}) =>
      await guard.decide(token ?? undefined, parse(Options, options, "Options").scopes, describe),
    close,
    [Symbol.asyncDispose]: close,
  };
}

function describe(decision: Decision): Verification {
  if (decision.outcome === "valid") return { ok: true, ...principalOf(decision.credential) };
  const { outcome: reason, credential: _, ...more } = decision;
  return { ok: false, status: statusOf(reason), reason, ...more };
}
