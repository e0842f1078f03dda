import { formatAddress } from "../../platform/address.ts";
import { type Code, explain, type PeppermillError } from "../../platform/errors.ts";
import { GRACE, signalled } from "../../platform/lifetime.ts";
import type { LogStream } from "../../platform/log_stream.ts";
import { pause } from "../../platform/time.ts";
import type { Site } from "../../site/site.ts";
import { type HeartbeatWriter, keepBeating } from "../credentials/heartbeat.ts";
import { UsageRecorder, type UsageWriter } from "../credentials/usage.ts";
import type { Verifier } from "../credentials/verify.ts";
import { Guard } from "./guard.ts";
import { collectGarbage } from "./heap.ts";
import { listen } from "./listener.ts";
import { Monitor } from "./monitor.ts";
import { routes } from "./routes.ts";
import type { SessionOpener } from "./session.ts";

/** These faults stop a gate from starting. With any other it starts, and recovers by itself. */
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
  log: LogStream;
}

/** Serves until SIGTERM or SIGINT, then answers what has arrived and writes the last uses. */
export async function serve(gate: Gate): Promise<void> {
  const monitor = new Monitor(gate.log);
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
  const server = listen(gate.address, handler, monitor.report);
  const { port } = server;
  await using _ = await gate.attend?.(monitor, port);
  gate.onListen(`http://${formatAddress({ ...gate.address, port })}`);
  await Promise.race([stopped, server.lost]);
  await Promise.race([server.shutdown(), pause(GRACE)]);
}
