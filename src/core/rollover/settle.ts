/** Bringing the courier into line with the ledger: the step after each commit, and all of recovery. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { fillFrom, type Page, SPARE } from "../../platform/page.ts";
import type { CredentialHome } from "../credentials/credential.ts";
import { revoke } from "../credentials/revoke.ts";
import { auditAs, type AuditEvent, bestTime, type Caller, type Store } from "../ledger/mutation.ts";
import { hasEnded, type Pair, pairOf, requireKnown, works } from "./pair.ts";
import {
  carries,
  type Destination,
  OUTBOX,
  requireRollover,
  type Rollover,
  type RolloverHome,
  type RolloverState,
  type RolloverTx,
} from "./rollover.ts";

export interface Settled {
  rolloverId: string;
  /**
   * `aborted`: the token had ended, or was lost, before it was published. `kept`: its file is gone,
   * and its holder may have no other token. `cleaned`: plaintext was deleted.
   */
  action: "published" | "aborted" | "kept" | "cleaned" | "none";
}

/** Does what one handover's last commit still owes. Others may be doing the same, or aborting it. */
export async function settle(
  home: RolloverHome<RolloverTx, Destination>,
  caller: Caller,
  rolloverId: string,
): Promise<Settled> {
  const { store, destination } = home;
  const load = () => store.read((tx) => tx.rollovers.get(rolloverId));
  let action: Settled["action"] | undefined;

  let rollover = await load();
  if (!rollover && !await authorizeDiscard(store, caller, rolloverId)) rollover = await load();
  if (rollover?.state === "committed") [rollover, action] = await publish(home, caller, rollover);
  // The stage of an open delivery holds the old token, which a recall needs.
  const isNeeded = rollover?.destination === OUTBOX
    ? rollover.state === "published"
    : rollover?.closedAt === null;
  if (!isNeeded) await destination.discard(rolloverId);
  return { rolloverId, action: action ?? (isNeeded ? "none" : "cleaned") };
}

/** Publishes a committed token, or gives the handover up. A token that has ended is never published. */
async function publish(
  home: RolloverHome<RolloverTx, Destination>,
  caller: Caller,
  rollover: Rollover,
): Promise<[Rollover, Settled["action"]]> {
  const { store, keyring, destination } = home;
  const { rolloverId } = rollover;
  const isDelivery = rollover.destination !== OUTBOX;
  const intact = carries(rollover, await destination.read(rolloverId));
  const { successor } = await store.read((tx) => pairOf(tx, keyring, rollover));
  if (intact && !hasEnded(successor)) {
    // A delivery takes the place of the Worker's token, so it must be sure of its own.
    if (isDelivery) requireKnown(successor);
    await destination.publish(rolloverId);
  }

  const moved = await moveFrom(home, caller, rollover, async (tx, pair, at) => {
    // A file that is gone from the outbox may be with its holder, and be all that they have.
    const isLost = !intact && (isDelivery || works(pair.predecessor));
    if (!isLost && !hasEnded(pair.successor)) return [await advance(tx, rollover, "published", at)];
    return isDelivery ? [await advance(tx, rollover, "recalled", at)] : withdraw(tx, rollover, at);
  });
  const isGivenUp = moved.state === "aborted" || moved.state === "recalled";
  return [moved, isGivenUp ? "aborted" : intact ? "published" : "kept"];
}

/** Appends steps unless another process has moved the handover on, and gives it as it is then. */
export function moveFrom(
  { store, keyring }: CredentialHome<RolloverTx>,
  caller: Caller,
  from: Rollover,
  steps: (tx: RolloverTx, pair: Pair, at: number) => Promise<AuditEvent[]>,
): Promise<Rollover> {
  return store.write(async (tx) => {
    const rollover = await requireRollover(tx, from.rolloverId);
    if (rollover.state !== from.state) return rollover;
    const at = await bestTime(tx);
    const events = await steps(tx, await pairOf(tx, keyring, rollover), at);
    await auditAs(tx, caller, at, caller.mutation ?? newId())(events);
    return requireRollover(tx, from.rolloverId);
  }, true);
}

/** Commits a stage's tombstone, which must come before its deletion. False if it was committed first. */
export function authorizeDiscard(
  store: Store<RolloverTx>,
  caller: Caller,
  rolloverId: string,
): Promise<boolean> {
  return store.write(async (tx) => {
    if (await tx.rollovers.get(rolloverId)) return false;
    if (await tx.rollovers.isDiscarded(rolloverId)) return true;
    const at = await bestTime(tx);
    await tx.rollovers.discard(rolloverId, at);
    const audit = auditAs(tx, caller, at, caller.mutation ?? newId());
    await audit([{ action: "stage.discard", detail: { rolloverId } }]);
    return true;
  }, true);
}

/** Settles a page of the handovers that a crash left half done. */
export async function resume(
  home: RolloverHome,
  caller: Caller,
  limit: number,
): Promise<Page<Settled> & { more: boolean }> {
  const { ids, foreign } = await unsettled(home, limit + SPARE);
  return fillFrom(limit, [...foreign, ...ids], (id) => {
    if (!foreign.includes(id)) return settle(home, caller, id);
    throw new PeppermillError(
      "conflict",
      `${home.destination.address(id)} was published, and the database has no such rollover.`,
      "If the database was restored from before then, the token is not valid: delete the file.",
    );
  });
}

/** What `resume` has to do, and the published tokens that the ledger knows nothing of. */
export function unsettled(
  { store, destination }: RolloverHome,
  limit: number,
): Promise<{ ids: string[]; foreign: string[] }> {
  // Listed before the snapshot is taken: whatever was published by now has its row in it.
  const inventory = destination.inventory();
  return store.read(async (tx) => {
    const committed = await tx.rollovers.list({
      states: ["committed"],
      destination: destination.name,
      limit,
    });
    const ids = new Set(committed.map(({ rolloverId }) => rolloverId));
    const foreign: string[] = [];
    for (const { rolloverId, published } of inventory) {
      const rollover = await tx.rollovers.get(rolloverId);
      if (!rollover && published) foreign.push(rolloverId);
      else if (rollover?.state !== "published") ids.add(rolloverId);
    }
    return { ids: [...ids], foreign };
  });
}

const ACTIONS = {
  published: "rollover.publish",
  acknowledged: "rollover.acknowledge",
  recalled: "rollover.recall",
  completed: "rollover.complete",
  aborted: "rollover.abort",
};

/** Appends a step, and returns its event. */
export async function advance(
  tx: RolloverTx,
  { rolloverId, subject, credentialId, keyId }: Rollover,
  state: Exclude<RolloverState, "committed">,
  now: number,
): Promise<AuditEvent> {
  await tx.rollovers.advance(rolloverId, state, now);
  return {
    action: ACTIONS[state],
    subject,
    credentialId,
    keyId,
    detail: { rolloverId },
  };
}

/** Revokes the new credential, and closes the handover. */
export async function withdraw(
  tx: RolloverTx,
  rollover: Rollover,
  now: number,
): Promise<AuditEvent[]> {
  const revocations = await revoke(tx, await tx.credentials.get([rollover.credentialId]), now);
  return [...revocations, await advance(tx, rollover, "aborted", now)];
}
