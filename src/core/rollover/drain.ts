/** Replacing the credentials on a pepper that is no longer active, a page at a time. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { fillFrom, type Page, SPARE } from "../../platform/page.ts";
import { drainWorkersCommand } from "../keys/drain_commands.ts";
import { type KeyTx, requireKey } from "../keys/key.ts";
import { type Caller, mutate, type Mutation, step, type Store } from "../ledger/mutation.ts";
import type { RolloverHome, RolloverTx } from "./rollover.ts";
import { type RolloverOptions, type Started, startRollover } from "./start.ts";

export type DrainRequest = RolloverOptions & { keyId: string; limit: number };

export function drainKey(
  home: RolloverHome,
  caller: Caller,
  request: DrainRequest,
): Promise<Page<Started> & { more: boolean }> {
  return drain(home.store, { caller, operation: "rollover.drain", request }, {
    find: (tx, now, limit) => tx.rollovers.undrained(request.keyId, "outbox", now, limit),
    replace: (caller, credentialId, options) =>
      startRollover(home, caller, { credentialId, ...options }),
  });
}

/** `drainKey` leaves Workers' credentials alone. This is the command for them, if there are any. */
export async function workersAdvice(tx: RolloverTx, keyId: string): Promise<string | undefined> {
  const left = await tx.rollovers.undrained(keyId, "workers", (await tx.clock()).now, 1);
  return left.length > 0 ? drainWorkersCommand(keyId) : undefined;
}

/** Choosing the page is a mutation of its own, so that a replay does not move on to the next page. */
export async function drain<Tx extends KeyTx, Result>(
  store: Store<Tx>,
  mutation: Mutation<DrainRequest>,
  { find, replace }: {
    find(tx: Tx, now: number, limit: number): Promise<string[]>;
    replace(caller: Caller, id: string, options: RolloverOptions): Promise<Result>;
  },
): Promise<Page<Result> & { more: boolean }> {
  const { keyId, limit, ...options } = mutation.request;
  const { ids } = await mutate(store, mutation, async (tx, now) => {
    if ((await requireKey(tx, keyId)).state === "active") {
      const message = `Pepper ${keyId} is active, so the new credentials would use it too.`;
      throw new PeppermillError("wrong_state", message, "Run `peppermill key rotate` first.");
    }
    return { result: { ids: await find(tx, now, limit + SPARE) }, events: [] };
  });
  return fillFrom(limit, ids, (id) => replace(step(mutation.caller, id), id, options));
}
