import { explain, PeppermillError } from "../core/errors.ts";
import type { Site } from "../core/site.ts";
import { SECOND } from "../core/time.ts";
import type { Verifier } from "../credentials/verify.ts";
import { UsageRecorder, type UsageWriter } from "../usage/recorder.ts";
import { Guard } from "./guard.ts";
import { Monitor } from "./monitor.ts";
import { routes } from "./routes.ts";

/** How long requests under way get to finish after a signal. */
const GRACE = 5 * SECOND;

export interface Gate {
  address: Site["gate"];
  verifier: Verifier;
  writeUsage: UsageWriter;
  onListen(url: string): void;
  log(line: string): void;
}

/** Serves until SIGTERM or SIGINT, then answers what has arrived and writes the last uses. */
export async function serve(gate: Gate): Promise<void> {
  const monitor = new Monitor(gate.log);
  // With any other fault the gate starts: some credentials may work, and it recovers by itself.
  await gate.verifier.checkReady().catch((thrown) => {
    const error = explain(thrown);
    if (error.code === "not_initialized" || error.code === "store_newer") throw error;
    monitor.report("not_ready", error);
  });
  const stopped = new Promise<void>((stop) => {
    for (const signal of ["SIGTERM", "SIGINT"] as const) Deno.addSignalListener(signal, stop);
  });
  await using usage = new UsageRecorder(gate.writeUsage, (error) => monitor.report("usage", error));
  const server = listen(gate, routes(new Guard(gate.verifier, usage), monitor), monitor);
  await stopped;
  await Promise.race([server.shutdown(), new Promise((done) => setTimeout(done, GRACE))]);
}

function listen(
  { address: { host, port }, onListen }: Gate,
  handler: (request: Request) => Response | Promise<Response>,
  monitor: Monitor,
): Deno.HttpServer {
  try {
    return Deno.serve({
      hostname: host,
      port,
      onListen: ({ port }) => onListen(`http://${host.includes(":") ? `[${host}]` : host}:${port}`),
      onError(error) {
        monitor.report("internal", explain(error));
        return new Response(null, { status: 503 });
      },
    }, handler);
  } catch (error) {
    throw new PeppermillError(
      "io_error",
      `Cannot listen on ${host}:${port}: ${(error as Error).message}.`,
      "Stop what listens there, or change `gate.listen` in the site and build again.",
    );
  }
}
