/** Replacing the credentials on a key that is no longer active, a page at a time. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { fillFrom, type Page, SPARE } from "../../platform/page.ts";
import { type KeyTx, requireKey } from "../keys/key.ts";
import { type Caller, mutate, step, type Store } from "../ledger/mutation.ts";
import type { RolloverHome, RolloverTx } from "./rollover.ts";
import { type RolloverOptions, type Started, startRollover } from "./start.ts";

export type DrainRequest = RolloverOptions & { keyId: string; limit: number };

export async function drainKey(
  home: RolloverHome,
  caller: Caller,
  request: DrainRequest,
): Promise<Page<Started> & { more: boolean }> {
  const { keyId, limit, ...options } = request;
  const { ids } = await choosePage(
    home.store,
    { caller, operation: "rollover.drain", request },
    (tx, now, limit) => tx.rollovers.undrained(keyId, "outbox", now, limit),
  );
  return fillFrom(
    limit,
    ids,
    (credentialId) => startRollover(home, step(caller, credentialId), { credentialId, ...options }),
  );
}

/** For a hint: the command that replaces what `drainKey` leaves to Workers' targets, if it leaves any. */
export async function workersAdvice(tx: RolloverTx, keyId: string): Promise<string | undefined> {
  const left = await tx.rollovers.undrained(keyId, "workers", (await tx.clock()).now, 1);
  return left.length > 0 ? `peppermill-deliver rotate --key ${keyId}` : undefined;
}

/** The choice is a mutation too, so that a replay does not move on to the next page. */
export function choosePage<Tx extends KeyTx>(
  store: Store<Tx>,
  mutation: { caller: Caller; operation: string; request: DrainRequest },
  find: (tx: Tx, now: number, limit: number) => Promise<string[]>,
): Promise<{ ids: string[] }> {
  const { keyId, limit } = mutation.request;
  return mutate(store, mutation, async (tx, now) => {
    if ((await requireKey(tx, keyId)).state === "active") {
      throw new PeppermillError(
        "wrong_state",
        `Key ${keyId} is active, so the new credentials would use it too.`,
        "Run `peppermill key rotate` first.",
      );
    }
    return { result: { ids: await find(tx, now, limit + SPARE) }, events: [] };
  });
}
