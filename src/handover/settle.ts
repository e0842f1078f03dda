/** Bringing the courier into line with the ledger: the step after each commit, and all of recovery. @module */
import { PeppermillError } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import { auditAs, type AuditEvent, bestTime, type Caller, type Store } from "../core/mutation.ts";
import { fillFrom, type Page, SPARE } from "../core/page.ts";
import { requireCredential } from "../credentials/credential.ts";
import { revoke } from "../credentials/revoke.ts";
import {
  type Courier,
  deliveryDigest,
  fingerprintOf,
  type Handover,
  type HandoverHome,
  type HandoverState,
  type HandoverTx,
  requireHandover,
} from "./handover.ts";
import { dueAt } from "./view.ts";

export interface Settled {
  rolloverId: string;
  /** `aborted`: the token was lost before it was published. `cleaned`: plaintext was deleted. */
  action: "published" | "aborted" | "cleaned" | "none";
}

/** Does what one handover's last commit still owes. Others may be doing the same, or aborting it. */
export async function settle(
  home: HandoverHome<HandoverTx, Courier>,
  caller: Caller,
  rolloverId: string,
): Promise<Settled> {
  const { store, courier } = home;
  const load = () => store.read((tx) => tx.handovers.get(rolloverId));
  let action: Settled["action"] = "none";

  /** Appends steps unless another process has moved the handover on, and gives it as it is then. */
  const move = (from: Handover, steps: (tx: HandoverTx, at: number) => Promise<AuditEvent[]>) =>
    store.write(async (tx) => {
      const handover = await requireHandover(tx, rolloverId);
      if (handover.state !== from.state) return handover;
      const at = await bestTime(tx);
      await auditAs(tx, caller, at, caller.mutation ?? newId())(await steps(tx, at));
      return requireHandover(tx, rolloverId);
    }, true);

  let handover = await load();
  if (!handover && !await authorizeDiscard(store, caller, rolloverId)) handover = await load();
  if (handover?.state === "committed") {
    const from = handover;
    const token = await courier.read(rolloverId);
    const intact = token && fingerprintOf(deliveryDigest(token)) === from.fingerprint;
    if (intact) await courier.publish(rolloverId);
    handover = await move(
      from,
      async (tx, at) =>
        intact ? [await advance(tx, from, "published", at)] : giveUp(tx, from, courier, at),
    );
    action = intact ? "published" : "aborted";
  }
  if (handover?.state === "published") return { rolloverId, action };
  if (handover?.state !== "recalled") {
    await courier.discard(rolloverId);
    return { rolloverId, action: action === "none" ? "cleaned" : action };
  }
  // The holder has its old token back, and the overlap to notice that, before the new one stops.
  const from = handover;
  await courier.recall!(rolloverId);
  await courier.discard(rolloverId);
  await move(from, async (tx, at) => {
    const { state } = await requireCredential(tx, from.credentialId);
    return state === "active" && at < (dueAt(from) ?? 0) ? [] : withdraw(tx, from, at);
  });
  return { rolloverId, action: "aborted" };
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

/** Aborts, or if the courier has something to undo first, decides to. */
async function giveUp(
  tx: HandoverTx,
  handover: Handover,
  courier: Courier,
  now: number,
): Promise<AuditEvent[]> {
  return courier.recall
    ? [await advance(tx, handover, "recalled", now)]
    : withdraw(tx, handover, now);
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
