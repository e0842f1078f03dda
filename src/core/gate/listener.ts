/** The gate's HTTP server, which outlasts a shortage of file descriptors. @module */
import type { Address } from "../../platform/address.ts";
import { explain, type PeppermillError } from "../../platform/errors.ts";
import { cannotAccept, cannotListen } from "../../platform/lifetime.ts";
import type { Report } from "../../platform/log.ts";
import { pause } from "../../platform/time.ts";

const RETRY = 100;

export interface Listener {
  port: number;
  /** Rejects if the address cannot be had again. It never resolves. */
  lost: Promise<never>;
  /** Stops accepting, and resolves when the requests under way are answered. */
  shutdown(): Promise<void>;
}

/**
 * One failed `accept` closes Deno's listener for good, though open connections are still served.
 * So the gate listens again on the same port, as often as it takes.
 */
export function listen(
  { host, port }: Address,
  handler: (request: Request) => Response | Promise<Response>,
  report: Report,
): Listener {
  let stopping = false;

  function start(): Deno.HttpServer<Deno.NetAddr> {
    function onError(error: unknown): Response {
      report("internal", explain(error));
      return new Response(null, { status: 503 });
    }
    try {
      return Deno.serve({ hostname: host, port, onListen() {}, onError }, handler);
    } catch (error) {
      throw cannotListen({ host, port }, error as Error, "gate.listen");
    }
  }

  async function keepListening(): Promise<never> {
    while (true) {
      const fault = await server.finished.then(() => undefined, (error: Error) => error);
      await pause(RETRY);
      if (!fault || stopping) return new Promise(() => {});
      report("accept", cannotAccept(fault.message));
      try {
        server = start();
      } catch (error) {
        if (!/Too many open files/.test((error as PeppermillError).message)) throw error;
      }
    }
  }

  let server = start();
  port = server.addr.port;
  return {
    port,
    lost: keepListening(),
    shutdown() {
      stopping = true;
      return server.shutdown().catch(() => {});
    },
  };
}
