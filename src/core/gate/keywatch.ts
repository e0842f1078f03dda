/** A cluster's gate keeps saying which peppers it has, so that none is activated before it arrives. @module */
import { explain, PeppermillError } from "../../platform/errors.ts";
import type { Verifier } from "../credentials/verify.ts";
import { inspect } from "../keys/copies.ts";
import { REPORT_EVERY } from "../keys/distribution.ts";
import type { GateReport, Key, KeyReader } from "../keys/key.ts";
import type { Monitor } from "./monitor.ts";

export interface Register {
  /** The catalog, with the latest of the destroyed peppers. */
  keys(): Promise<Pick<Key, "keyId" | "state" | "digest">[]>;
  report(report: GateReport): Promise<void>;
  leave(): Promise<void>;
}

const NEEDED = ["staged", "active", "retired"];

/** Reports once, and then until it is disposed of. */
export async function watchKeys(
  register: Register,
  verifier: Verifier,
  keyring: KeyReader,
  name: string,
  monitor: Monitor,
): Promise<AsyncDisposable> {
  async function report(): Promise<void> {
    const keys = await register.keys();
    // An idle gate must read the database too, or it would not notice that it was put back in time.
    await verifier.witness().catch(() => {});
    const held = keys.filter((key) => inspect(keyring, key).condition === "ok");
    const lacking = keys.filter((key) => NEEDED.includes(key.state) && !held.includes(key));
    for (const key of lacking.filter(({ keyId }) => !monitor.lackingKeys.includes(keyId))) {
      const message = `Pepper ${key.keyId} is ${key.state}, and ${keyring.path} has no good copy.`;
      const hint = inspect(keyring, key).fault?.hint ?? `Copy ${key.keyId}.pepper there.`;
      monitor.report("key_lacking", new PeppermillError("key_unavailable", message, hint));
    }
    monitor.lackingKeys = lacking.map(({ keyId }) => keyId);
    await register.report({ name, keyIds: held.map(({ keyId }) => keyId) });
  }

  let pending: Promise<void> | undefined;
  const tick = () =>
    pending ??= report().catch((error) => monitor.report("key_report", explain(error)))
      .finally(() => pending = undefined);
  await tick();
  const timer = setInterval(tick, REPORT_EVERY);
  return {
    async [Symbol.asyncDispose]() {
      clearInterval(timer);
      await pending;
      await register.leave().catch(() => {});
    },
  };
}
