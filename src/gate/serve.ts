import { type Code, explain, type PeppermillError } from "../core/errors.ts";
import { formatAddress, type Site } from "../core/site.ts";
import { pause } from "../core/time.ts";
import type { Verifier } from "../credentials/verify.ts";
import { type HeartbeatWriter, keepBeating } from "../usage/heartbeat.ts";
import { UsageRecorder, type UsageWriter } from "../usage/recorder.ts";
import { Guard } from "./guard.ts";
import { collectGarbage } from "./heap.ts";
import { cannotListen, GRACE, signalled } from "./lifetime.ts";
import { boundedLog } from "./log.ts";
import { Monitor } from "./monitor.ts";
import { routes } from "./routes.ts";
import type { SessionOpener } from "./session.ts";

/** With any other fault the gate starts: some credentials may work, and it recovers by itself. */
const FATAL: Code[] = [
  "not_initialized",
  "store_newer",
  "schema_mismatch",
  "role_mismatch",
  "invalid_input",
  "sandbox_refused",
];

export interface Gate {
  address: Site["gate"];
  verifier: Verifier;
  writeUsage: UsageWriter;
  writeHeartbeat: HeartbeatWriter;
  openSession?: SessionOpener;
  /** Starts whatever else this gate does while it serves. */
  attend?(monitor: Monitor, port: number): Promise<AsyncDisposable>;
  onListen(url: string): void;
  log(line: string): void;
}

/** Serves until SIGTERM or SIGINT, then answers what has arrived and writes the last uses. */
export async function serve(gate: Gate): Promise<void> {
  const monitor = new Monitor(boundedLog(gate.log));
  await gate.verifier.checkReady().catch((thrown) => {
    const error = explain(thrown);
    if (FATAL.includes(error.code)) throw error;
    monitor.report("not_ready", error);
  });
  const stopped = signalled();
  using _collecting = collectGarbage();
  const { verifier } = gate;
  const report = (reason: string) => (error: PeppermillError) => monitor.report(reason, error);
  await using _beating = keepBeating(verifier, gate.writeHeartbeat, report("heartbeat"));
  await using usage = new UsageRecorder(gate.writeUsage, () => verifier.witness(), report("usage"));
  const handler = routes(new Guard(verifier, usage), monitor, gate.openSession);
  const server = listen(gate, handler, monitor);
  const { port } = server.addr;
  await using _ = await gate.attend?.(monitor, port);
  gate.onListen(`http://${formatAddress({ ...gate.address, port })}`);
  await stopped;
  await Promise.race([server.shutdown(), pause(GRACE)]);
}

function listen(
  { address: { host, port } }: Gate,
  handler: (request: Request) => Response | Promise<Response>,
  monitor: Monitor,
): Deno.HttpServer<Deno.NetAddr> {
  try {
    return Deno.serve({
      hostname: host,
      port,
      onListen() {},
      onError(error) {
        monitor.report("internal", explain(error));
        return new Response(null, { status: 503 });
      },
    }, handler);
  } catch (error) {
    throw cannotListen({ host, port }, error as Error, "gate.listen");
  }
}
