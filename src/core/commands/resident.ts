/** The standard output and error of a gate or a manager, which no reader can hold up. @module */
import { explain } from "../../platform/errors.ts";
import { LogStream } from "../../platform/log_stream.ts";
import { errorText, type Output } from "./terminal.ts";

/** Runs `serve` with its log, and with a way to say where it listens. */
export async function runResident(
  { json }: Output,
  serve: (log: LogStream, onListen: (url: string) => void) => Promise<void>,
): Promise<void> {
  await using results = new LogStream(Deno.stdout);
  await using log = new LogStream(Deno.stderr);
  try {
    await serve(
      log,
      (url) => results.write(json ? JSON.stringify({ url }) : `Listening on ${url}`),
    );
  } catch (thrown) {
    // Printed as any command's error is, it could keep a failed process from ever ending.
    const error = explain(thrown);
    log.write(errorText(error, json));
    Deno.exitCode = error.exitStatus;
  }
}
