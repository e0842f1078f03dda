/**
 * Puts verification in front of any `(Request) => Response` handler.
 *
 * ```ts ignore
 * Deno.serve(protect(home, (request, { subject }) => new Response(subject), { scopes: ["read"] }));
 * ```
 * @module
 */
import * as v from "valibot";
import { refusal, tokenOf } from "../core/gate/http.ts";
import { parse, record } from "../platform/fields.ts";
import { ScopeList } from "./home.ts";
import type { Home, Principal, Refusal } from "./verify.ts";

export interface ProtectOptions {
  /** Scopes that the token must hold, all of them. */
  scopes?: readonly string[];
  /** Learns why a request was refused, which the client does not. */
  onRefusal?: (refusal: Refusal, request: Request) => void;
}

const Options = record({ scopes: v.optional(ScopeList), onRefusal: v.optional(v.function()) });

/** Calls `handler` only for a valid token. Any other request gets the gate's empty answer. */
export function protect<Rest extends unknown[]>(
  home: Home,
  handler: (request: Request, principal: Principal, ...rest: Rest) => Response | Promise<Response>,
  options: ProtectOptions = {},
): (request: Request, ...rest: Rest) => Promise<Response> {
  const { scopes, onRefusal } = parse(Options, options, "Options");
  return async (request, ...rest) => {
    const result = await home.verify(tokenOf(request), { scopes });
    if (result.ok) return handler(request, result, ...rest);
    onRefusal?.(result, request);
    return refusal(result.reason, result.retryAfter);
  };
}
