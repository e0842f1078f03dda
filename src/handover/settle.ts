/** Bringing the courier into line with the ledger: the step after each commit, and all of recovery. @module */
import { PeppermillError } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import { auditAs, type AuditEvent, bestTime, type Caller } from "../core/mutation.ts";
import { forEachItem, type Page } from "../core/page.ts";
import { revoke } from "../credentials/revoke.ts";
import {
  deliveryDigest,
  fingerprintOf,
  type Handover,
  type HandoverHome,
  type HandoverState,
  type HandoverTx,
} from "./handover.ts";

export interface Settled {
  rolloverId: string;
  /** `aborted`: the token was lost before it was published. `cleaned`: plaintext was deleted. */
  action: "published" | "aborted" | "cleaned" | "none";
}

/** Does what one handover's last commit still owes. It holds the write lock, so it races nobody. */
export function settle(
  { store, courier }: HandoverHome,
  caller: Caller,
  rolloverId: string,
): Promise<Settled> {
  return store.write(async (tx): Promise<Settled> => {
    const handover = await tx.handovers.get(rolloverId);
    if (handover?.state === "published") return { rolloverId, action: "none" };
    if (handover?.state !== "committed") {
      await courier.discard(rolloverId);
      return { rolloverId, action: "cleaned" };
    }
    const at = await bestTime(tx);
    const audit = auditAs(tx, caller, at, caller.mutation ?? newId());
    const token = await courier.read(rolloverId);
    if (!token || fingerprintOf(deliveryDigest(token)) !== handover.fingerprint) {
      await audit(await withdraw(tx, handover, at));
      await courier.discard(rolloverId);
      return { rolloverId, action: "aborted" };
    }
    await courier.publish(rolloverId);
    await audit([await advance(tx, handover, "published", at)]);
    return { rolloverId, action: "published" };
  });
}

/** Settles a page of the handovers that a crash left half done. */
export async function resume(
  home: HandoverHome,
  caller: Caller,
  limit: number,
): Promise<Page<Settled> & { more: boolean }> {
  const { ids, foreign } = await unsettled(home, limit + 1);
  const page = await forEachItem([...ids.slice(0, limit), ...foreign], (id) => {
    if (!foreign.includes(id)) return settle(home, caller, id);
    throw new PeppermillError(
      "conflict",
      `${home.courier.address(id)} was published, and the database has no such rollover.`,
      "If the database was restored from before then, the token is not valid: delete the file.",
    );
  });
  return { ...page, more: ids.length > limit };
}

/** What `resume` has to do, and the published tokens that the ledger knows nothing of. */
export async function unsettled(
  { store, courier }: HandoverHome,
  limit: number,
): Promise<{ ids: string[]; foreign: string[] }> {
  // Listed before the snapshot is taken: whatever was published by now has its row in it.
  const inventory = await courier.inventory();
  return store.read(async (tx) => {
    const committed = await tx.handovers.list({ states: ["committed"], limit });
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
