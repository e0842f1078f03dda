/** How every rollover begins, to the outbox and to a Worker alike: plan → stage → commit. @module */
import { explain, PeppermillError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import {
  type Credential,
  type CredentialHome,
  type Grant,
  requireCredential,
} from "../credentials/credential.ts";
import type { GrantRequest } from "../credentials/fields.ts";
import { checkIssuable, drawToken, grantOf, mint } from "../credentials/issue.ts";
import type { KeyReader } from "../keys/key.ts";
import {
  type AuditEvent,
  type Done,
  isReplay,
  mutate,
  type Mutation,
  trustedTime,
} from "../ledger/mutation.ts";
import { reconcile } from "./reconcile.ts";
import {
  abortLine,
  deliveryDigest,
  type Destination,
  fingerprintOf,
  type Rollover,
  type RolloverTx,
} from "./rollover.ts";

/** Which credential is to be made, and what carries its token. */
export interface Plan<To extends Destination = Destination> {
  grant: Grant;
  predecessor?: Credential;
  overlap?: number;
  destination: To;
}

/** A request starts a rollover, or resumes the one that it left committed when it crashed. */
export type Decision<P> = { kind: "start"; plan: P } | { kind: "resume"; rolloverId: string };

/** A plan with its new token, which is valid nowhere until the commit. */
export type Draft<P> = P & { rolloverId: string; credentialId: string; token: string };

/** The steps in which a delivery differs from a rollover to the outbox. */
export interface Steps<Tx, P> {
  /** It runs before the token is staged, and again in the commit. */
  decide(tx: Tx, now: number): Promise<Decision<P>>;
  /** It runs outside any transaction, because a destination can be slow. */
  stage(draft: Draft<P>): void | Promise<void>;
  /** Adds to the commit. `current` is the plan as the commit has decided it. */
  record?(tx: Tx, draft: Draft<P>, current: P, now: number): Promise<void>;
}

/** The result has a `draft` if the rollover is the one that this run staged. */
export async function commitRollover<Tx extends RolloverTx, P extends Plan>(
  home: CredentialHome<Tx>,
  mutation: Mutation<object>,
  steps: Steps<Tx, P>,
): Promise<{ done: Done<{ rolloverId: string }>; draft?: Draft<P> }> {
  const { store, keyring } = home;
  const { caller } = mutation;
  const discard = ({ destination, rolloverId }: Draft<P>) =>
    reconcile({ ...home, destination }, caller, rolloverId);

  // The plan comes first, so that neither a replay nor a refused request draws a token.
  const draft = await store.read(async (tx) => {
    if (await isReplay(tx, caller)) return undefined;
    const decision = await steps.decide(tx, await trustedTime(tx));
    if (decision.kind === "resume") return undefined;
    await checkIssuable(tx, keyring, decision.plan.grant.subject);
    const [rolloverId, credentialId] = [newId(), newId()];
    return { ...decision.plan, rolloverId, credentialId, token: drawToken(credentialId) };
  });

  try {
    if (draft) await steps.stage(draft);
  } catch (error) {
    // Another run of this mutation may have committed meanwhile, and changed the destination.
    if (!await store.read((tx) => isReplay(tx, caller))) throw error;
  }

  // A crash here leaves an orphan: a stage whose token is valid nowhere.
  const done = await mutate(store, { ...mutation, pure: true }, async (tx, now) => {
    const again = await steps.decide(tx, now);
    if (again.kind === "resume") return { result: { rolloverId: again.rolloverId }, events: [] };
    if (!draft || again.plan.predecessor?.credentialId !== draft.predecessor?.credentialId) {
      throw new PeppermillError("conflict", "Another change came first.", "Run it again.");
    }
    const events = await insert(tx, keyring, { ...draft, grant: again.plan.grant }, now);
    await steps.record?.(tx, draft, again.plan, now);
    return { result: { rolloverId: draft.rolloverId }, events };
  }).catch(async (thrown) => {
    const error = explain(thrown);
    // Status 4 is a fault and not a refusal. The commit may have happened, so the stage stays.
    if (draft && error.exitStatus !== 4) await discard(draft);
    throw error;
  });

  if (draft?.rolloverId === done.rolloverId) return { done, draft };
  if (draft) await discard(draft);
  return { done };
}

/** Makes the draft's token valid, and records its rollover as committed. */
async function insert(
  tx: RolloverTx,
  keyring: KeyReader,
  { rolloverId, credentialId, token, grant, predecessor, overlap, destination }: Draft<Plan>,
  now: number,
): Promise<AuditEvent[]> {
  if (await tx.rollovers.isDiscarded(rolloverId)) {
    const message = "A clean-up discarded the new token before its commit.";
    throw new PeppermillError("conflict", message, "Run it again.");
  }
  const fresh = { credentialId, version: 1, ...grant };
  const [{ result, events }] = await mint(tx, keyring, "credential.issue", [fresh], now, [token]);
  const { subject, keyId } = result;
  const digest = deliveryDigest(token);
  const predecessorId = predecessor?.credentialId ?? null;
  await tx.rollovers.add({
    rolloverId,
    destination: destination.name,
    subject,
    credentialId,
    keyId,
    predecessorId,
    predecessorKeyId: predecessor?.keyId ?? null,
    fingerprint: fingerprintOf(digest),
    overlap: overlap ?? null,
    createdAt: now,
  }, digest);
  const detail = { rolloverId, predecessorId };
  return [...events, { action: "rollover.start", subject, credentialId, keyId, detail }];
}

/** Resumes a rollover that crashed after its commit, but only for a request on the same terms. */
export async function resumeIfSame(
  tx: RolloverTx,
  open: Rollover,
  request: GrantRequest,
  overlap?: number,
): Promise<Decision<never>> {
  const made = await requireCredential(tx, open.credentialId);
  const same = Object.entries(grantOf(request, open.createdAt))
    .every(([name, value]) => JSON.stringify(made[name as keyof Grant]) === JSON.stringify(value));
  const { rolloverId } = open;
  if (same && open.overlap === (overlap ?? null)) return { kind: "resume", rolloverId };
  throw new PeppermillError(
    "conflict",
    `${rolloverId} was started for ${open.subject} on other terms, and is not finished.`,
    `Repeat that command exactly, or run ${abortLine(open)}.`,
  );
}
