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
  deliveryDigest,
  type Destination,
  fingerprintOf,
  requireRollover,
  requireUndelivered,
  type Rollover,
  type RolloverHome,
  type RolloverTx,
} from "./rollover.ts";
import { settle } from "./settle.ts";
import { describe, type RolloverView } from "./view.ts";

export type Started = Done<RolloverView & { digest: string | null }>;

export interface RolloverOptions {
  expires?: Expiry;
  overlap?: number;
}

/** What to hand over, and how. */
export interface Plan<Tx> {
  grant: Grant;
  predecessor?: Credential;
  overlap?: number;
  destination: Destination;
  /** Adds to the commit what this kind of handover alone records. */
  record?(tx: Tx, rolloverId: string): Promise<void>;
}

/** Gives a plan, or the ID of a handover that crashed before it was reported and is to be finished. */
export type Planner<Tx> = (tx: Tx, now: number) => Promise<Plan<Tx> | string>;

/** Stages a new token and commits it. No courier is called inside a transaction. */
export async function commitRollover<Tx extends RolloverTx>(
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
  const [rolloverId, credentialId] = [newId(), newId()];
  const staged = plan && { ...plan, rolloverId, credentialId, token: drawToken(credentialId) };
  // A crash before the commit leaves an orphan: a stage whose token is valid nowhere.
  try {
    await staged?.destination.stage(rolloverId, staged.token);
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
  if (staged && (failed ? committed.exitStatus !== 4 : committed.rolloverId !== rolloverId)) {
    await settle({ ...home, destination: staged.destination }, mutation.caller, rolloverId);
  }
  if (failed) throw committed;
  return committed;
}

async function commit<Tx extends RolloverTx>(
  tx: Tx,
  { keyring }: CredentialHome<Tx>,
  staged: Plan<Tx> & { rolloverId: string; credentialId: string; token: string },
  now: number,
): Promise<Outcome<{ rolloverId: string }>> {
  const { rolloverId, credentialId, token, grant, predecessor } = staged;
  if (await tx.rollovers.isDiscarded(rolloverId)) {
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
  await tx.rollovers.add({
    rolloverId,
    destination: staged.destination.name,
    subject,
    credentialId,
    keyId,
    predecessorId,
    predecessorKeyId: predecessor?.keyId ?? null,
    fingerprint: fingerprintOf(digest),
    overlap: staged.overlap ?? null,
    createdAt: now,
  }, digest);
  await staged.record?.(tx, rolloverId);
  const detail = { rolloverId, predecessorId };
  return {
    result: { rolloverId },
    events: [...events, { action: "rollover.start", subject, credentialId, keyId, detail }],
  };
}

/** The ID of a handover that crashed before it was reported, if it is just what is asked for now. */
export async function resumable(
  tx: RolloverTx,
  open: Rollover,
  request: GrantRequest,
  overlap?: number,
): Promise<string> {
  const made = await requireCredential(tx, open.credentialId);
  const same = Object.entries(grantOf(request, open.createdAt))
    .every(([field, value]) =>
      JSON.stringify(made[field as keyof Grant]) === JSON.stringify(value)
    );
  if (same && open.overlap === (overlap ?? null)) return open.rolloverId;
  throw new PeppermillError(
    "conflict",
    `${open.rolloverId} was started for ${open.subject} on other terms, and is not finished.`,
    `Repeat that command exactly, or run ${abortLine(open)}.`,
  );
}

/** Delivers a first credential through the courier. */
export function deliverCredential(
  home: RolloverHome,
  caller: Caller,
  request: GrantRequest,
): Promise<Started> {
  const mutation = { caller, operation: "credential.deliver", request: normalize(request) };
  return handOver(
    home,
    mutation,
    (_, now) => Promise.resolve({ grant: grantOf(request, now), destination: home.destination }),
  );
}

/** Delivers a credential's replacement. The old one works until the rollover is completed. */
export function startRollover(
  home: RolloverHome,
  caller: Caller,
  request: RolloverOptions & { credentialId: string },
): Promise<Started> {
  const { credentialId, expires, overlap } = request;
  return handOver(home, { caller, operation: "rollover.start", request }, async (tx, now) => {
    const predecessor = await requireCredential(tx, credentialId);
    await requireUndelivered(tx, predecessor);
    const openId = await tx.credentials.openRollover(credentialId);
    const open = openId ? await requireRollover(tx, openId) : undefined;
    const unreported = open?.state === "committed" && open.destination === home.destination.name;
    if (unreported && open.predecessorId === credentialId) {
      return resumable(tx, open, renewal(predecessor, expires), overlap);
    }
    const grant = await successorOf(tx, predecessor, expires, now);
    return { grant, predecessor, overlap, destination: home.destination };
  });
}

async function handOver(
  home: RolloverHome,
  mutation: Mutation<object>,
  planner: Planner<RolloverTx>,
): Promise<Started> {
  const committed = await commitRollover(home, mutation, planner);
  const { rolloverId, mutationId } = committed;
  // A crash here leaves a valid token in its stage. A replay, or `resume`, publishes it.
  await settle(home, { ...mutation.caller, mutation: mutationId }, rolloverId);
  return home.store.read(async (tx) => ({
    ...committed,
    ...describe(await requireRollover(tx, rolloverId), home.destination),
    digest: await tx.rollovers.digest(rolloverId) ?? null,
  }));
}
