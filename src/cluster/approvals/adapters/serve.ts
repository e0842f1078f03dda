/** A manager's TLS 1.3 server. It is node:https, because Deno.serve cannot refuse TLS 1.2. @module */
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import { type Address, formatAddress } from "../../../platform/address.ts";
import { type Code, explain, PeppermillError } from "../../../platform/errors.ts";
import { readAll } from "../../../platform/input.ts";
import { cannotListen, GRACE, signalled } from "../../../platform/lifetime.ts";
import type { Report } from "../../../platform/log.ts";
import { pause, SECOND } from "../../../platform/time.ts";
import type { Manager } from "../manager.ts";
import { LARGEST_BODY } from "../protocol.ts";
import { keepAccepting } from "./accepting.ts";
import { Pace } from "./pace.ts";

const MOST_CONNECTIONS = 512;

/** For a handshake, for a whole request, and between two requests. */
const CLIENT_TIMEOUT = 10 * SECOND;

/** A manager exits this long after its database has failed, so that a supervisor starts a new one. */
const EXIT_DELAY = 30 * SECOND;

const STATUSES: Partial<Record<Code, number>> = {
  invalid_input: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  wrong_state: 409,
  proof_mismatch: 409,
  conflict: 409,
  mutation_conflict: 409,
  quota_exceeded: 429,
};

export interface Listener {
  address: Address;
  route: string;
  certificate: string;
  key: string;
  /** The CAs of client certificates, if those are required. */
  clients?: string;
  onListen(url: string): void;
}

/** Serves until SIGTERM or SIGINT, or until a while after the database has failed. */
export async function serveManager(
  manager: Manager,
  listener: Listener,
  report: Report,
): Promise<void> {
  await manager.checkReady();
  const { address, certificate: cert, key, clients: ca } = listener;
  const answer = routes(manager, listener, report);
  const deadlines = new WeakMap<Socket, ReturnType<typeof setTimeout>>();
  const startDeadline = (socket: Socket) =>
    deadlines.set(socket, setTimeout(() => socket.destroy(), CLIENT_TIMEOUT));
  const stopDeadline = (socket: Socket) => clearTimeout(deadlines.get(socket));

  // A probe has no certificate, so the handshake asks for one and the route insists on it.
  const tls = { cert, key, ca, requestCert: !!ca, rejectUnauthorized: false };
  const options = { ...tls, minVersion: "TLSv1.3", handshakeTimeout: CLIENT_TIMEOUT } as const;
  const server = createServer(options, async (request, response) => {
    const { socket } = request;
    request.once("end", () => stopDeadline(socket));
    await answer(request, response);
    stopDeadline(socket);
    startDeadline(socket);
  });
  server.maxConnections = MOST_CONNECTIONS;
  server.on("secureConnection", (socket) => {
    socket.once("close", () => stopDeadline(socket));
    startDeadline(socket);
  });
  await new Promise<void>((resolve, reject) => {
    server.once("error", (error) => reject(cannotListen(address, error, "listen")));
    server.listen(address.port, address.host, resolve);
  });
  const { port } = server.address() as AddressInfo;
  listener.onListen(`https://${formatAddress({ ...address, port })}`);

  async function failed(): Promise<never> {
    while (!manager.failure) await pause(SECOND);
    await pause(EXIT_DELAY);
    throw manager.failure;
  }
  {
    using _ = keepAccepting(server, address, report);
    await Promise.race([signalled(), failed()]);
  }
  await Promise.race([new Promise((closed) => server.close(closed)), pause(GRACE)]);
}

function routes(manager: Manager, { route, clients }: Listener, report: Report) {
  const pace = new Pace();
  let probe = { at: -Infinity, ready: Promise.resolve(false) };

  /** Anybody can ask, so the database is asked once a second at most. */
  function isReady(): Promise<boolean> {
    if (performance.now() - probe.at < SECOND && !manager.failure) return probe.ready;
    const ready = manager.checkReady().then(() => true, (error) => {
      report("not_ready", explain(error));
      return false;
    });
    return (probe = { at: performance.now(), ready }).ready;
  }

  async function call(request: IncomingMessage, response: ServerResponse): Promise<object> {
    if (clients && !(request.socket as TLSSocket).authorized) {
      throw new PeppermillError(
        "unauthenticated",
        "There is no client certificate, or it is not trusted.",
      );
    }
    const assertion = /^bearer +(.*)/i.exec(request.headers.authorization ?? "")?.[1] ?? "";
    const readBody = () => readAll(request, LARGEST_BODY, "The request");
    const answer = await manager.handle(assertion, readBody);
    if ("result" in answer) return answer.result;
    response.setHeader("retry-after", answer.retryAfter);
    throw new PeppermillError(
      "quota_exceeded",
      "You have used up this minute's quota.",
      `Wait ${answer.retryAfter} seconds.`,
    );
  }

  return async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    function send(status: number, body: object = {}): void {
      const headers = { "content-type": "application/json", "cache-control": "no-store" };
      // What is left of a refused body is not read.
      response.writeHead(status, request.complete ? headers : { ...headers, connection: "close" })
        .end(JSON.stringify(body));
    }
    const { socket } = request;
    // A client that sends on without waiting for its refusal would escape the delay.
    if (pace.isDelaying(socket)) return void socket.destroy();
    if (request.url === "/healthz") return send(manager.failure ? 503 : 200);
    if (request.url === "/readyz") return send(await isReady() ? 200 : 503);
    if (request.url !== route || request.method !== "POST") {
      await pace.delayRefusal(socket);
      return send(request.url === route ? 405 : 404);
    }
    try {
      send(200, await call(request, response));
    } catch (thrown) {
      const error = explain(thrown);
      const status = STATUSES[error.code] ?? 503;
      report(error.code, error);
      if (status === 401) await pace.delayRefusal(socket);
      const { code, message, hint } = WITHOUT_CAUSE[status] ?? error;
      send(status, { error: { code, message, hint } });
    }
  };
}

/** These take the place of the real error, because its cause is for the operator's log alone. */
const WITHOUT_CAUSE: Record<number, PeppermillError | undefined> = {
  401: new PeppermillError("unauthenticated", "The manager does not accept this login."),
  503: new PeppermillError(
    "manager_unavailable",
    "The manager is not ready.",
    "Run it again later.",
  ),
};
