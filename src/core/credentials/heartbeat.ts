/** A resident process writes down the time that it has witnessed, so that commands can rely on it. @module */
import { explain, type PeppermillError } from "../../platform/errors.ts";
import type { Witness } from "../ledger/clock.ts";
import { HEARTBEAT_EVERY } from "./resident_clock.ts";
import type { Verifier } from "./verify.ts";

export type HeartbeatWriter = (witness: Witness) => void | Promise<unknown>;

/** Writes now, then hourly, and once more when it is disposed of. It never keeps a process alive. */
export function keepBeating(
  verifier: Verifier,
  write: HeartbeatWriter,
  onError: (error: PeppermillError) => void,
): AsyncDisposable {
  let beating = Promise.resolve();
  const beat = () =>
    beating = beating.then(async () => {
      // A store that cannot be read is reported by whatever verifies.
      const witness = await verifier.witness().catch(() => undefined);
      if (witness) await write(witness);
    }).catch((error) => onError(explain(error)));
  beat();
  const timer = setInterval(beat, HEARTBEAT_EVERY);
  Deno.unrefTimer(timer);
  return {
    [Symbol.asyncDispose]() {
      clearInterval(timer);
      return beat();
    },
  };
}
