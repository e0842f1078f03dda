/** The first half of a handover: stage → commit → publish. @module */
import { PeppermillError } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import { type Caller, type Done, mutate, type Outcome, step } from "../core/mutation.ts";
import { forEachItem, type Page } from "../core/page.ts";
import { type Credential, type Grant, requireCredential } from "../credentials/credential.ts";
import type { Expiry, GrantRequest } from "../credentials/fields.ts";
import { draft, grantOf, mint, normalize, successorOf } from "../credentials/issue.ts";
import { requireKey } from "../keys/key.ts";
import {
  deliveryDigest,
  fingerprintOf,
  type HandoverHome,
  type HandoverTx,
  requireHandover,
} from "./handover.ts";
import { settle } from "./settle.ts";
import { describe, type Rollover } from "./view.ts";

export type Started = Done<Rollover & { digest: string | null }>;

export interface RolloverOptions {
  expires?: Expiry;
  overlap?: number;
}

/** Delivers a first credential through the courier. */
export async function deliverCredential(
  home: HandoverHome,
  caller: Caller,
  request: GrantRequest,
): Promise<Started> {
  const mutation = { caller, operation: "credential.deliver", request: normalize(request) };
  const committed = await mutate(
    home.store,
    mutation,
    (tx, now) => begin(home, tx, grantOf(request, now), now),
  );
  return publish(home, caller, committed);
}

/** Delivers a credential's replacement. The old one works until the rollover is completed. */
export async function startRollover(
  home: HandoverHome,
  caller: Caller,
  request: RolloverOptions & { credentialId: string },
): Promise<Started> {
  const { credentialId, expires, overlap = null } = request;
  const mutation = { caller, operation: "rollover.start", request };
  const committed = await mutate(home.store, mutation, async (tx, now) => {
    const predecessor = await requireCredential(tx, credentialId);
    const openId = await tx.credentials.openHandover(credentialId);
    const open = openId ? await requireHandover(tx, openId) : undefined;
    // One that crashed before publishing was never reported: running again finishes it.
    if (open?.state === "committed" && open.predecessorId === credentialId) {
      return { result: { rolloverId: open.handoverId }, events: [] };
    }
    const grant = await successorOf(tx, predecessor, expires, now);
    return begin(home, tx, grant, now, predecessor, overlap);
  });
  return publish(home, caller, committed);
}

/** Starts rollovers for one page of the credentials on a key that is no longer active. */
export async function drainKey(
  home: HandoverHome,
  caller: Caller,
  request: RolloverOptions & { keyId: string; limit: number },
): Promise<Page<Started> & { more: boolean }> {
  const { keyId, limit, ...options } = request;
  // The choice of the page is a mutation too, so that a replay does not move on to the next.
  const mutation = { caller, operation: "rollover.drain", request };
  const { ids, more } = await mutate(home.store, mutation, async (tx, now) => {
    if ((await requireKey(tx, keyId)).state === "active") {
      throw new PeppermillError(
        "wrong_state",
        `Key ${keyId} is active, so the new credentials would use it too.`,
        "Run `peppermill key rotate` first.",
      );
    }
    const ids = await tx.handovers.undrained(keyId, now, limit + 1);
    return { result: { ids: ids.slice(0, limit), more: ids.length > limit }, events: [] };
  });
  const page = await forEachItem(
    ids,
    (credentialId) => startRollover(home, step(caller, credentialId), { credentialId, ...options }),
  );
  return { ...page, more };
}

async function begin(
  { keyring, courier }: HandoverHome,
  tx: HandoverTx,
  grant: Grant,
  now: number,
  predecessor?: Credential,
  overlap: number | null = null,
): Promise<Outcome<{ rolloverId: string }>> {
  const [{ token, result, events }] = await mint(
    tx,
    keyring,
    "credential.issue",
    [draft(grant)],
    now,
  );
  const { subject, credentialId, keyId } = result;
  const [handoverId, predecessorId] = [newId(), predecessor?.credentialId ?? null];
  const digest = deliveryDigest(token);
  await tx.handovers.add({
    handoverId,
    subject,
    credentialId,
    keyId,
    predecessorId,
    predecessorKeyId: predecessor?.keyId ?? null,
    fingerprint: fingerprintOf(digest),
    overlap,
    createdAt: now,
  }, digest);
  // A crash before the commit leaves a stage whose token is valid nowhere. `resume` removes it.
  await courier.stage(handoverId, token);
  const detail = { rolloverId: handoverId, predecessorId };
  return {
    result: { rolloverId: handoverId },
    events: [...events, { action: "rollover.start", subject, credentialId, keyId, detail }],
  };
}

async function publish(
  home: HandoverHome,
  caller: Caller,
  committed: Done<{ rolloverId: string }>,
): Promise<Started> {
  const { rolloverId } = committed;
  // A crash here leaves a valid token in its stage. A replay, or `resume`, publishes it.
  await settle(home, { ...caller, mutation: committed.mutationId }, rolloverId);
  return home.store.read(async (tx) => ({
    ...committed,
    ...describe(await requireHandover(tx, rolloverId), home.courier),
    digest: await tx.handovers.digest(rolloverId) ?? null,
  }));
}
