/** The official client, over the runtime's own HTTP: one connection, time-outs, and failover. @module */
import {
  AuthorizationV1Api,
  CoreV1Api,
  createConfiguration,
  CustomObjectsApi,
  type RequestContext,
  ResponseContext,
  ServerConfiguration,
  wrapHttpLibrary,
} from "@kubernetes/client-node/dist/gen/index.js";
import { formatAddress } from "../../platform/address.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { exchange, type Outcome, type Reply } from "../../platform/https.ts";
import { pause, SECOND } from "../../platform/time.ts";
import type { KubernetesSite } from "../../site/site.ts";

export interface Account {
  token: string;
  ca: string;
}

/** An object has 1.5 MiB at most, and a list here has 129 small ones. */
const LIMITS = { timeout: 5 * SECOND, largestReply: 8 << 20 };
/** Each server is tried this often. */
const ROUNDS = 3;
const LONGEST_WAIT = 30 * SECOND;

export function connect(
  { servers }: KubernetesSite,
  account: () => Account,
  { resendCreates = true } = {},
) {
  const client = Deno.createHttpClient({ caCerts: [account().ca] });
  let preferred = 0;
  /** Once no server has answered, later calls fail at once, because a process makes only one run. */
  let outage: PeppermillError | undefined;

  /** Every write has a precondition, so one whose reply was lost can be sent again, to any server. */
  async function send(request: RequestContext): Promise<ResponseContext> {
    if (outage) throw outage;
    const { pathname, search } = new URL(request.getUrl());
    const method = request.getHttpMethod();
    const headers = { ...request.getHeaders(), authorization: `Bearer ${account().token}` };
    const body = request.getBody() as string | undefined;
    for (let attempt = 1;; attempt++) {
      const tried = preferred;
      const url = `https://${formatAddress(servers[tried])}${pathname}${search}`;
      const outcome = await exchange(url, { client, method, headers, body, ...LIMITS });
      if (outcome.answered && isResult(outcome.status)) return toResponse(outcome);
      if (outcome.answered && !isTemporary(outcome.status)) throw failure(outcome);
      preferred = (tried + 1) % servers.length;

      const reply = outcome.answered ? outcome : undefined;
      const isLast = attempt === ROUNDS * servers.length;
      const mayHaveCreated = method === "POST" && reply?.status !== 429;
      if (isLast && !reply) outage = failure(outcome);
      if (isLast || (mayHaveCreated && !resendCreates)) throw failure(outcome);

      const asked = Math.min(Number(reply?.headers.get("retry-after")) * SECOND, LONGEST_WAIT);
      if (attempt % servers.length === 0) await pause(asked || 100 * attempt);
    }
  }

  /** Calls wait for the first, because until it has found HTTP/2 each would open a connection. */
  let first: Promise<ResponseContext> | undefined;
  const sendAfterFirst = (request: RequestContext) =>
    first ? Promise.allSettled([first]).then(() => send(request)) : first = send(request);

  const configuration = createConfiguration({
    baseServer: new ServerConfiguration("https://kubernetes", {}),
    httpApi: wrapHttpLibrary({ send: sendAfterFirst }),
  });
  return {
    core: new CoreV1Api(configuration),
    custom: new CustomObjectsApi(configuration),
    authorization: new AuthorizationV1Api(configuration),
    [Symbol.dispose]: () => client.close(),
  };
}

/** "Not there" and "changed meanwhile" are results that callers act on, like a success. */
function isResult(status: number): boolean {
  return (status >= 200 && status < 300) || status === 404 || status === 409;
}

function isTemporary(status: number): boolean {
  return status === 429 || status >= 500;
}

function toResponse({ status, headers, body }: Reply): ResponseContext {
  const text = () => Promise.resolve(new TextDecoder().decode(body));
  return new ResponseContext(status, Object.fromEntries(headers), { text } as never);
}

/** Of a reply, only the server's own explanation is shown, because the rest may hold a Secret. */
function failure(outcome: Outcome): PeppermillError {
  const unavailable = (problem: string, hint = "Mend the cause, and run it again.") =>
    new PeppermillError("target_unavailable", `Kubernetes ${problem}.`, hint);
  if (!outcome.answered) return unavailable(`did not answer: ${outcome.reason}`);
  const { status, body } = outcome;
  const said = /"message": ?"((?:[^"\\]|\\.){0,400})/.exec(new TextDecoder().decode(body))?.[1];
  return unavailable(
    `answered ${status}: ${said?.replaceAll('\\"', '"') ?? "it gave no reason"}`,
    status === 401 || status === 403
      ? "Check the ServiceAccount's token, and its roles against those in deploy/kubernetes."
      : undefined,
  );
}
