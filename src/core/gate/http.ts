/** How tokens and decisions travel in HTTP. @module */
import type { Decision } from "./guard.ts";

/** The token in `Authorization: Bearer`, or else in `X-API-Key`. */
export function tokenOf({ headers }: Request): string | undefined {
  const authorization = headers.get("authorization");
  if (authorization && /^bearer /i.test(authorization)) return authorization.slice(7).trimStart();
  return headers.get("x-api-key") ?? undefined;
}

/** An empty answer that tells the caller no more than its status. */
export function respond(decision: Decision): Response {
  if (decision.outcome === "rate_limited") return refusal(decision.outcome, decision.retryAfter);
  if (decision.outcome !== "valid") return refusal(decision.outcome);
  const { subject, credentialId, scopes } = decision.credential;
  return new Response(null, {
    headers: {
      "x-auth-subject": headerText(subject),
      "x-auth-credential": credentialId,
      "x-auth-scopes": scopes,
    },
  });
}

type Reason = Exclude<Decision["outcome"], "valid">;

export function statusOf(reason: Reason): number {
  if (reason === "insufficient_scope") return 403;
  if (reason === "rate_limited") return 429;
  return reason === "unavailable" ? 503 : 401;
}

export function refusal(reason: Reason, retryAfter?: number): Response {
  const status = statusOf(reason);
  const headers: Record<string, string> = {};
  if (status === 401) headers["www-authenticate"] = 'Bearer error="invalid_token"';
  if (status === 403) headers["www-authenticate"] = 'Bearer error="insufficient_scope"';
  if (status === 429) headers["retry-after"] = `${retryAfter}`;
  return new Response(null, { status, headers });
}

/** Percent-encodes spaces, `%` and all beyond ASCII, so that `decodeURIComponent` undoes it. */
function headerText(text: string): string {
  return /[^!-$&-~]/.test(text) ? text.replace(/[^!-$&-~]+/g, encodeURIComponent) : text;
}
