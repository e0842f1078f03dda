/** Waiting for SQLite's locks. Its own wait would block the thread, and with it the host. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { pause, SECOND } from "../../platform/time.ts";

/** The pause between two tries. A long job leaves a longer one between its transactions. */
const RETRY = 2;

/** Whether another connection holds a lock. Deno gives no `errcode` for a failure of `exec`. */
export function isBusy(thrown: unknown): boolean {
  return (thrown as Error).message === "database is locked";
}

/** Repeats `attempt` while the database at `path` is locked, until `patience` after `since`. */
export async function whenFree<T>(
  path: string,
  patience: number,
  attempt: () => T,
  since: number = performance.now(),
): Promise<T> {
  for (;; await pause(RETRY)) {
    try {
      return attempt();
    } catch (error) {
      if (!isBusy(error)) throw error;
    }
    if (performance.now() - since < patience) continue;
    throw new PeppermillError(
      "store_busy",
      `Another process has kept ${path} locked for ${patience / SECOND} seconds.`,
      "Wait for it to finish, or end it. If there is none, locking is broken on this file " +
        "system: move `folders.state` in the site.",
    );
  }
}
