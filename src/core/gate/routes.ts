import { explain, PeppermillError } from "../../platform/errors.ts";
import type { Decision, Guard } from "./guard.ts";
import { respond, tokenOf } from "./http.ts";
import { introspect } from "./introspect.ts";
import type { Monitor } from "./monitor.ts";
import { session, type SessionOpener } from "./session.ts";

/** A proxy asks at only a handful of URLs, so the scopes of this many are cached. */
const MOST_URLS = 256;
const LONGEST_URL = 4096;

export function routes(
  guard: Guard,
  monitor: Monitor,
  openSession?: SessionOpener,
): (request: Request) => Response | Promise<Response> {
  const scopesByUrl = new Map<string, string[]>();
  const answer = (decision: Decision) => respond(monitor.observe(decision));

  const isReady = () =>
    guard.verifier.checkReady().then(() => true, (error) => {
      monitor.report("not_ready", explain(error));
      return false;
    });

  function auth(request: Request, query: URLSearchParams): Response | Promise<Response> {
    // Ignoring a misspelt `scope` would let everybody in.
    if (query.keys().some((name) => name !== "scope")) {
      const error = new PeppermillError(
        "invalid_input",
        "/auth takes no parameter but `scope`.",
        "Check the URL in the proxy. It must not pass on the client's query.",
      );
      monitor.report("bad_request", error);
      return new Response(`${error.message}\n`, { status: 400 });
    }
    if (scopesByUrl.size >= MOST_URLS) scopesByUrl.clear();
    scopesByUrl.set(request.url, query.getAll("scope"));
    return guard.decide(tokenOf(request), query.getAll("scope"), answer);
  }

  async function route(request: Request): Promise<Response> {
    if (request.url.length > LONGEST_URL) {
      return new Response(`A URL may have ${LONGEST_URL} characters.\n`, { status: 414 });
    }
    // Deno pastes the Host header in front of the path. `a/healthz?` there must not choose the route.
    // Nor may `a/auth#` find a URL in the cache that hides the scopes in its fragment.
    if (/[/\\?]/.test(request.headers.get("host") ?? "") || request.url.includes("#")) {
      return new Response(null, { status: 400 });
    }
    const url = URL.parse(request.url);
    switch (url?.pathname) {
      case "/auth":
        return auth(request, url.searchParams);
      case "/introspect":
        return introspect(request, guard, monitor.observe);
      case "/session":
        if (!openSession) return new Response(null, { status: 404 });
        return session(request, guard, monitor, openSession);
      case "/healthz":
        return new Response("ok\n");
      case "/readyz":
        if (!await isReady()) return new Response(null, { status: 503 });
        return new Response(`ready\n${monitor.lackingKeys.map((id) => `lacks ${id}\n`).join("")}`);
      case "/metrics":
        return new Response(monitor.metrics(await isReady()), {
          headers: { "content-type": "text/plain; version=0.0.4; charset=utf-8" },
        });
      default:
        return new Response(null, { status: 404 });
    }
  }

  return (request) => {
    const scopes = scopesByUrl.get(request.url);
    return scopes ? guard.decide(tokenOf(request), scopes, answer) : route(request);
  };
}
