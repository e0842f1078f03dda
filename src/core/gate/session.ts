/** `POST /session`: a Worker shows that it has its token, which lets its delivery finish. @module */
import { explain } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import type { Found } from "../credentials/verify.ts";
import type { Guard } from "./guard.ts";
import { refusal, respond, tokenOf } from "./http.ts";
import type { Monitor } from "./monitor.ts";

/** `observed` is the first session of a delivered credential. `revoked` and `recalled` open none. */
export type Opening = "opened" | "observed" | "revoked" | "recalled";

/** Records the session and the observation in one transaction, if the credential is still as verified. */
export type SessionOpener = (credential: Found, sessionId: string) => Promise<Opening>;

export async function session(
  request: Request,
  guard: Guard,
  monitor: Monitor,
  open: SessionOpener,
): Promise<Response> {
  if (request.method !== "POST") {
    return new Response(null, { status: 405, headers: { allow: "POST" } });
  }
  const decision = await guard.decide(tokenOf(request), [], monitor.observe);
  if (decision.outcome !== "valid") return respond(decision);
  const { subject, credentialId } = decision.credential;
  if (!subject.startsWith("worker:")) return refusal("insufficient_scope");

  const sessionId = newId();
  try {
    const opening = await open(decision.credential, sessionId);
    if (opening === "revoked") return refusal(opening);
    if (opening === "recalled") return new Response(null, { status: 409 });
    const observed = opening === "observed";
    return Response.json({ sessionId, subject, credentialId, observed }, { status: 201 });
  } catch (error) {
    monitor.report("session", explain(error), credentialId);
    return refusal("unavailable");
  }
}
