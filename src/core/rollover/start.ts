/** The first half of a handover: stage → commit → publish. @module */
import { explain, PeppermillError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import {
  type Credential,
  type CredentialHome,
  type Grant,
  requireCredential,
} from "../credentials/credential.ts";
import type { Expiry, GrantRequest } from "../credentials/fields.ts";
import {
  checkIssuable,
  drawToken,
  grantOf,
  mint,
  normalize,
  renewal,
  successorOf,
} from "../credentials/issue.ts";
import {
  type Caller,
  type Done,
  isReplay,
  mutate,
  type Mutation,
  type Outcome,
  trustedTime,
} from "../ledger/mutation.ts";
import {
  abortLine,
  type Courier,
  deliveryDigest,
  fingerprintOf,
  type Handover,
  type HandoverHome,
  type HandoverTx,
  requireHandover,
  requireUndelivered,
} from "./rollover.ts";
import { settle } from "./settle.ts";
import { describe, type Rollover } from "./view.ts";

export type Started = Done<Rollover & { digest: string | null }>;

export interface RolloverOptions {
  expires?: Expiry;
  overlap?: number;
}

/** What to hand over, and how. */
export interface Plan<Tx> {
  grant: Grant;
  predecessor?: Credential;
  overlap?: number;
  courier: Courier;
  /** Adds to the commit what this kind of handover alone records. */
  record?(tx: Tx, handoverId: string): Promise<void>;
}

/** Gives a plan, or the ID of a handover that crashed before it was reported and is to be finished. */
export type Planner<Tx> = (tx: Tx, now: number) => Promise<Plan<Tx> | string>;

/** Stages a new token and commits it. No courier is called inside a transaction. */
export async function commitHandover<Tx extends HandoverTx>(
  home: CredentialHome<Tx>,
  mutation: Mutation<object>,
  planner: Planner<Tx>,
): Promise<Done<{ rolloverId: string }>> {
  // A replay draws no secret, and neither does a request that is bound to be refused.
  const plan = await home.store.read(async (tx) => {
    if (await isReplay(tx, mutation.caller)) return undefined;
    const plan = await planner(tx, await trustedTime(tx));
    if (typeof plan === "string") return undefined;
    await checkIssuable(tx, home.keyring, plan.grant.subject);
    return plan;
  });
  const [handoverId, credentialId] = [newId(), newId()];
  const staged = plan && { ...plan, handoverId, credentialId, token: drawToken(credentialId) };
  // A crash before the commit leaves an orphan: a stage whose token is valid nowhere.
  try {
    await staged?.courier.stage(handoverId, staged.token);
  } catch (error) {
    // Another run of this mutation may have got ahead, and changed what the courier finds.
    if (!await home.store.read((tx) => isReplay(tx, mutation.caller))) throw error;
  }

  const committed = await mutate(home.store, { ...mutation, pure: true }, async (tx, now) => {
    const current = await planner(tx, now);
    if (typeof current === "string") return { result: { rolloverId: current }, events: [] };
    if (!staged || current.predecessor?.credentialId !== plan.predecessor?.credentialId) {
      throw new PeppermillError("conflict", "Another change came first.", "Run it again.");
    }
    return commit(tx, home, { ...staged, grant: current.grant, record: current.record }, now);
  }).catch(explain);

  const failed = committed instanceof PeppermillError;
  if (staged && (failed ? committed.exitStatus !== 4 : committed.rolloverId !== handoverId)) {
    await settle({ ...home, courier: staged.courier }, mutation.caller, handoverId);
  }
  if (failed) throw committed;
  return committed;
}

async function commit<Tx extends HandoverTx>(
  tx: Tx,
  { keyring }: CredentialHome<Tx>,
  staged: Plan<Tx> & { handoverId: string; credentialId: string; token: string },
  now: number,
): Promise<Outcome<{ rolloverId: string }>> {
  const { handoverId, credentialId, token, grant, predecessor } = staged;
  if (await tx.handovers.isDiscarded(handoverId)) {
    throw new PeppermillError(
      "conflict",
      "A clean-up discarded the new token before its commit.",
      "Run it again.",
    );
  }
  const draft = { credentialId, version: 1, ...grant };
  const [{ result, events }] = await mint(tx, keyring, "credential.issue", [draft], now, [token]);
  const { subject, keyId } = result;
  const [digest, predecessorId] = [deliveryDigest(token), predecessor?.credentialId ?? null];
  await tx.handovers.add({
    handoverId,
    courier: staged.courier.name,
    subject,
    credentialId,
    keyId,
    predecessorId,
    predecessorKeyId: predecessor?.keyId ?? null,
    fingerprint: fingerprintOf(digest),
    overlap: staged.overlap ?? null,
    createdAt: now,
  }, digest);
  await staged.record?.(tx, handoverId);
  const detail = { rolloverId: handoverId, predecessorId };
  return {
    result: { rolloverId: handoverId },
    events: [...events, { action: "rollover.start", subject, credentialId, keyId, detail }],
  };
}

/** The ID of a handover that crashed before it was reported, if it is just what is asked for now. */
export async function resumable(
  tx: HandoverTx,
  open: Handover,
  request: GrantRequest,
  overlap?: number,
): Promise<string> {
  const made = await requireCredential(tx, open.credentialId);
  const same = Object.entries(grantOf(request, open.createdAt))
    .every(([field, value]) =>
      JSON.stringify(made[field as keyof Grant]) === JSON.stringify(value)
    );
  if (same && open.overlap === (overlap ?? null)) return open.handoverId;
  throw new PeppermillError(
    "conflict",
    `${open.handoverId} was started for ${open.subject} on other terms, and is not finished.`,
    `Repeat that command exactly, or run ${abortLine(open)}.`,
  );
}

/** Delivers a first credential through the courier. */
export function deliverCredential(
  home: HandoverHome,
  caller: Caller,
  request: GrantRequest,
): Promise<Started> {
  const mutation = { caller, operation: "credential.deliver", request: normalize(request) };
  return handOver(
    home,
    mutation,
    (_, now) => Promise.resolve({ grant: grantOf(request, now), courier: home.courier }),
  );
}

/** Delivers a credential's replacement. The old one works until the rollover is completed. */
export function startRollover(
  home: HandoverHome,
  caller: Caller,
  request: RolloverOptions & { credentialId: string },
): Promise<Started> {
  const { credentialId, expires, overlap } = request;
  return handOver(home, { caller, operation: "rollover.start", request }, async (tx, now) => {
    const predecessor = await requireCredential(tx, credentialId);
    await requireUndelivered(tx, predecessor);
    const openId = await tx.credentials.openHandover(credentialId);
    const open = openId ? await requireHandover(tx, openId) : undefined;
    const unreported = open?.state === "committed" && open.courier === home.courier.name;
    if (unreported && open.predecessorId === credentialId) {
      return resumable(tx, open, renewal(predecessor, expires), overlap);
    }
    const grant = await successorOf(tx, predecessor, expires, now);
    return { grant, predecessor, overlap, courier: home.courier };
  });
}

async function handOver(
  home: HandoverHome,
  mutation: Mutation<object>,
  planner: Planner<HandoverTx>,
): Promise<Started> {
  const committed = await commitHandover(home, mutation, planner);
  const { rolloverId, mutationId } = committed;
  // A crash here leaves a valid token in its stage. A replay, or `resume`, publishes it.
  await settle(home, { ...mutation.caller, mutation: mutationId }, rolloverId);
  return home.store.read(async (tx) => ({
    ...committed,
    ...describe(await requireHandover(tx, rolloverId), home.courier),
    digest: await tx.handovers.digest(rolloverId) ?? null,
  }));
}
