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
  type Courier,
  type Handover,
  type HandoverHome,
  type HandoverState,
  type HandoverTx,
  OUTBOX,
  requireHandover,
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
  home: HandoverHome<HandoverTx, Courier>,
  caller: Caller,
  rolloverId: string,
): Promise<Settled> {
  const { store, courier } = home;
  const load = () => store.read((tx) => tx.handovers.get(rolloverId));
  let action: Settled["action"] | undefined;

  let handover = await load();
  if (!handover && !await authorizeDiscard(store, caller, rolloverId)) handover = await load();
  if (handover?.state === "committed") [handover, action] = await publish(home, caller, handover);
  // The stage of an open delivery holds the old token, which a recall needs.
  const isNeeded = handover?.courier === OUTBOX
    ? handover.state === "published"
    : handover?.closedAt === null;
  if (!isNeeded) await courier.discard(rolloverId);
  return { rolloverId, action: action ?? (isNeeded ? "none" : "cleaned") };
}

/** Publishes a committed token, or gives the handover up. A token that has ended is never published. */
async function publish(
  home: HandoverHome<HandoverTx, Courier>,
  caller: Caller,
  handover: Handover,
): Promise<[Handover, Settled["action"]]> {
  const { store, keyring, courier } = home;
  const { handoverId } = handover;
  const isDelivery = handover.courier !== OUTBOX;
  const intact = carries(handover, await courier.read(handoverId));
  const { successor } = await store.read((tx) => pairOf(tx, keyring, handover));
  if (intact && !hasEnded(successor)) {
    // A delivery takes the place of the Worker's token, so it must be sure of its own.
    if (isDelivery) requireKnown(successor);
    await courier.publish(handoverId);
  }

  const moved = await moveFrom(home, caller, handover, async (tx, pair, at) => {
    // A file that is gone from the outbox may be with its holder, and be all that they have.
    const isLost = !intact && (isDelivery || works(pair.predecessor));
    if (!isLost && !hasEnded(pair.successor)) return [await advance(tx, handover, "published", at)];
    return isDelivery ? [await advance(tx, handover, "recalled", at)] : withdraw(tx, handover, at);
  });
  const isGivenUp = moved.state === "aborted" || moved.state === "recalled";
  return [moved, isGivenUp ? "aborted" : intact ? "published" : "kept"];
}

/** Appends steps unless another process has moved the handover on, and gives it as it is then. */
export function moveFrom(
  { store, keyring }: CredentialHome<HandoverTx>,
  caller: Caller,
  from: Handover,
  steps: (tx: HandoverTx, pair: Pair, at: number) => Promise<AuditEvent[]>,
): Promise<Handover> {
  return store.write(async (tx) => {
    const handover = await requireHandover(tx, from.handoverId);
    if (handover.state !== from.state) return handover;
    const at = await bestTime(tx);
    const events = await steps(tx, await pairOf(tx, keyring, handover), at);
    await auditAs(tx, caller, at, caller.mutation ?? newId())(events);
    return requireHandover(tx, from.handoverId);
  }, true);
}

/** Commits a stage's tombstone, which must come before its deletion. False if it was committed first. */
export function authorizeDiscard(
  store: Store<HandoverTx>,
  caller: Caller,
  rolloverId: string,
): Promise<boolean> {
  return store.write(async (tx) => {
    if (await tx.handovers.get(rolloverId)) return false;
    if (await tx.handovers.isDiscarded(rolloverId)) return true;
    const at = await bestTime(tx);
    await tx.handovers.discard(rolloverId, at);
    const audit = auditAs(tx, caller, at, caller.mutation ?? newId());
    await audit([{ action: "stage.discard", detail: { rolloverId } }]);
    return true;
  }, true);
}

/** Settles a page of the handovers that a crash left half done. */
export async function resume(
  home: HandoverHome,
  caller: Caller,
  limit: number,
): Promise<Page<Settled> & { more: boolean }> {
  const { ids, foreign } = await unsettled(home, limit + SPARE);
  return fillFrom(limit, [...foreign, ...ids], (id) => {
    if (!foreign.includes(id)) return settle(home, caller, id);
    throw new PeppermillError(
      "conflict",
      `${home.courier.address(id)} was published, and the database has no such rollover.`,
      "If the database was restored from before then, the token is not valid: delete the file.",
    );
  });
}

/** What `resume` has to do, and the published tokens that the ledger knows nothing of. */
export function unsettled(
  { store, courier }: HandoverHome,
  limit: number,
): Promise<{ ids: string[]; foreign: string[] }> {
  // Listed before the snapshot is taken: whatever was published by now has its row in it.
  const inventory = courier.inventory();
  return store.read(async (tx) => {
    const committed = await tx.handovers.list({
      states: ["committed"],
      courier: courier.name,
      limit,
    });
    const ids = new Set(committed.map(({ handoverId }) => handoverId));
    const foreign: string[] = [];
    for (const { handoverId, published } of inventory) {
      const handover = await tx.handovers.get(handoverId);
      if (!handover && published) foreign.push(handoverId);
      else if (handover?.state !== "published") ids.add(handoverId);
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
  tx: HandoverTx,
  { handoverId, subject, credentialId, keyId }: Handover,
  state: Exclude<HandoverState, "committed">,
  now: number,
): Promise<AuditEvent> {
  await tx.handovers.advance(handoverId, state, now);
  return {
    action: ACTIONS[state],
    subject,
    credentialId,
    keyId,
    detail: { rolloverId: handoverId },
  };
}

/** Revokes the new credential, and closes the handover. */
export async function withdraw(
  tx: HandoverTx,
  handover: Handover,
  now: number,
): Promise<AuditEvent[]> {
  const revocations = await revoke(tx, await tx.credentials.get([handover.credentialId]), now);
  return [...revocations, await advance(tx, handover, "aborted", now)];
}
