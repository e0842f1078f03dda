/** Token introspection, RFC 7662. @module */
import { readAll } from "../../platform/input.ts";
import { NEVER, SECOND, within } from "../../platform/time.ts";
import type { Found } from "../credentials/verify.ts";
import type { Decision, Guard } from "./guard.ts";
import { refusal, respond, statusOf, tokenOf } from "./http.ts";

const INTROSPECTION_SCOPE = "peppermill:introspect";

const BASIC = /^basic +((?:[a-z\d+/]{4})*(?:[a-z\d+/]{2}==|[a-z\d+/]{3}=)?)$/i;
const LARGEST_BODY = 8 * 1024;
const BODY_TIMEOUT = 10 * SECOND;

const decoder = new TextDecoder();

export async function introspect(
  request: Request,
  guard: Guard,
  observe: (decision: Decision) => Decision,
): Promise<Response> {
  if (request.method !== "POST") {
    return new Response(null, { status: 405, headers: { allow: "POST" } });
  }
  const caller = await guard.decide(callerToken(request), [INTROSPECTION_SCOPE], observe);
  // The RFC answers 401, not 403, to a caller without the privilege.
  if (caller.outcome !== "valid") {
    if (statusOf(caller.outcome) > 403) return respond(caller);
    if (!BASIC.test(request.headers.get("authorization") ?? "")) return refusal("unknown");
    return json({ error: "invalid_client" }, 401, {
      "www-authenticate": 'Basic realm="peppermill"',
    });
  }

  const body = await readBody(request);
  const tokens = new URLSearchParams(body).getAll("token");
  if (tokens.length !== 1) {
    const expected = `Send one \`token\` in a form of ${LARGEST_BODY} bytes at most.`;
    return json({ error: "invalid_request", error_description: expected }, 400);
  }
  const verdict = await guard.verifier.verify(tokens[0].trim());
  observe(verdict);
  if (verdict.outcome === "unavailable") return respond(verdict);
  if (verdict.outcome !== "valid") return json({ active: false });
  guard.usage?.note(verdict.credential.slot, verdict.at);
  return json(claims(verdict.credential));
}

/** OAuth clients send HTTP Basic. The password is the token, and the name is ignored. */
function callerToken(request: Request): string | undefined {
  const basic = BASIC.exec(request.headers.get("authorization") ?? "")?.[1];
  if (!basic) return tokenOf(request);
  // RFC 6749 has clients form-encode the password first.
  const password = atob(basic).replace(/^[^:]*:/, "");
  return new URLSearchParams(`token=${password}`).get("token")!;
}

/** Empty if the body is too large, too slow or cut off. */
function readBody({ body }: Request): Promise<string> {
  return within(BODY_TIMEOUT, readAll(body, LARGEST_BODY, "The form"), Error)
    .then((bytes) => decoder.decode(bytes), () => "");
}

function claims(credential: Found): object {
  const seconds = (at: number) => at && at !== NEVER ? Math.floor(at / SECOND) : undefined;
  return {
    active: true,
    token_type: "Bearer",
    sub: credential.subject,
    jti: credential.credentialId,
    scope: credential.scopes || undefined,
    iat: seconds(credential.createdAt),
    nbf: seconds(credential.notBefore),
    exp: seconds(credential.expiresAt),
  };
}

function json(body: object, status = 200, headers?: object): Response {
  return Response.json(body, { status, headers: { "cache-control": "no-store", ...headers } });
}
