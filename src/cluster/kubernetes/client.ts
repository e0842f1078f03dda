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
import { reasonOf } from "../../platform/https.ts";
import { readAll } from "../../platform/input.ts";
import { pause, SECOND } from "../../platform/time.ts";
import type { KubernetesSite } from "../../site/site.ts";

export interface Account {
  token: string;
  ca: string;
}

const TIMEOUT = 5 * SECOND;
/** An object has 1.5 MiB at most, and a list here has 129 small ones. */
const LARGEST_REPLY = 8 << 20;
const ROUNDS = 3;
const LONGEST_WAIT = 30 * SECOND;

export function connect(
  { servers }: KubernetesSite,
  account: () => Account,
  { resendCreates = true } = {},
) {
  const client = Deno.createHttpClient({ caCerts: [account().ca] });
  let preferred = 0;
  /** Once no server has answered, the rest of a page fails at once. A process makes one page. */
  let silence: Reply | undefined;

  async function sendOnce(request: RequestContext, token: string): Promise<Reply> {
    const { pathname, search } = new URL(request.getUrl());
    const response = await fetch(
      `https://${formatAddress(servers[preferred])}${pathname}${search}`,
      {
        client,
        method: request.getHttpMethod(),
        headers: { ...request.getHeaders(), authorization: `Bearer ${token}` },
        body: request.getBody() as string | undefined,
        redirect: "error",
        signal: AbortSignal.timeout(TIMEOUT),
      },
    );
    return {
      status: response.status,
      headers: Object.fromEntries(response.headers),
      text: new TextDecoder().decode(await readAll(response.body, LARGEST_REPLY, "the reply")),
    };
  }

  /** Every call is fenced, so one whose reply was lost can be sent again, to any server. */
  async function send(request: RequestContext): Promise<ResponseContext> {
    if (silence) throw refusal(silence);
    const { token } = account();
    for (let attempt = 1;; attempt++) {
      const tried = preferred;
      const reply = await sendOnce(request, token).catch(unanswered);
      const { status, headers, text } = reply;
      if ((status >= 200 && status < 300) || status === 404 || status === 409) {
        return new ResponseContext(status, headers, { text: () => Promise.resolve(text) } as never);
      }
      const passing = status === 0 || status === 429 || status >= 500;
      const once = !resendCreates && request.getHttpMethod() === "POST" && status !== 429;
      if (passing) preferred = (tried + 1) % servers.length;
      const last = attempt === ROUNDS * servers.length;
      if (last && status === 0) silence = reply;
      if (!passing || once || last) throw refusal(reply);
      const asked = Math.min(Number(headers["retry-after"]) * SECOND, LONGEST_WAIT);
      if (attempt % servers.length === 0) await pause(asked || 100 * attempt);
    }
  }

  /** The first call goes alone. Until it has found HTTP/2, each other would open a connection. */
  let first: Promise<ResponseContext> | undefined;
  const sendInTurn = (request: RequestContext) =>
    first ? Promise.allSettled([first]).then(() => send(request)) : first = send(request);

  const configuration = createConfiguration({
    baseServer: new ServerConfiguration("https://kubernetes", {}),
    httpApi: wrapHttpLibrary({ send: sendInTurn }),
  });
  return {
    core: new CoreV1Api(configuration),
    custom: new CustomObjectsApi(configuration),
    authorization: new AuthorizationV1Api(configuration),
    [Symbol.dispose]: () => client.close(),
  };
}

/** Status 0 stands for no answer. */
interface Reply {
  status: number;
  headers: Record<string, string>;
  text: string;
}

function unanswered(error: Error): Reply {
  return { status: 0, headers: {}, text: reasonOf(error) };
}

/** Of a reply, only the server's own explanation is shown. */
function refusal({ status, text }: Reply): PeppermillError {
  const said = status
    ? /"message": ?"((?:[^"\\]|\\.){0,400})/.exec(text)?.[1].replaceAll('\\"', '"')
    : text;
  return new PeppermillError(
    "target_unavailable",
    `Kubernetes ${status ? `answered ${status}` : "did not answer"}: ${
      said ?? "it gave no reason"
    }.`,
    status === 401 || status === 403
      ? "Check the ServiceAccount's token, and its roles against those in deploy/kubernetes."
      : "Mend the cause, and run it again.",
  );
}
