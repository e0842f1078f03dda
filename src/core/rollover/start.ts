/** Starting a rollover to the outbox: commit → publish. @module */
import { requireCredential } from "../credentials/credential.ts";
import type { Expiry, GrantRequest } from "../credentials/fields.ts";
import { grantOf, normalize, renewal, successorOf } from "../credentials/issue.ts";
import type { Caller, Done, Mutation } from "../ledger/mutation.ts";
import { commitRollover, type Decision, type Plan, resumeIfSame } from "./commit.ts";
import { reconcile } from "./reconcile.ts";
import {
  isDelivery,
  requireRollover,
  requireUndelivered,
  type RolloverHome,
  type RolloverTx,
} from "./rollover.ts";
import { describe, type RolloverView } from "./view.ts";

export type Started = Done<RolloverView & { digest: string | null }>;

export interface RolloverOptions {
  expires?: Expiry;
  overlap?: number;
}

/** Puts a first credential in the outbox. */
export function issueThroughOutbox(
  home: RolloverHome,
  caller: Caller,
  request: GrantRequest,
): Promise<Started> {
  const mutation = { caller, operation: "credential.deliver", request: normalize(request) };
  return start(home, mutation, (_, now) => {
    const plan = { grant: grantOf(request, now), destination: home.destination };
    return Promise.resolve({ kind: "start", plan });
  });
}

/** Puts a credential's replacement in the outbox. The old one works until the rollover is completed. */
export function startRollover(
  home: RolloverHome,
  caller: Caller,
  request: RolloverOptions & { credentialId: string },
): Promise<Started> {
  const { credentialId, expires, overlap } = request;
  return start(home, { caller, operation: "rollover.start", request }, async (tx, now) => {
    const predecessor = await requireCredential(tx, credentialId);
    await requireUndelivered(tx, predecessor);
    const openId = await tx.credentials.openRollover(credentialId);
    const open = openId ? await requireRollover(tx, openId) : undefined;
    if (open?.state === "committed" && !isDelivery(open) && open.predecessorId === credentialId) {
      return resumeIfSame(tx, open, renewal(predecessor, expires), overlap);
    }
    const grant = await successorOf(tx, predecessor, expires, now);
    return { kind: "start", plan: { grant, predecessor, overlap, destination: home.destination } };
  });
}

async function start(
  home: RolloverHome,
  mutation: Mutation<object>,
  decide: (tx: RolloverTx, now: number) => Promise<Decision<Plan>>,
): Promise<Started> {
  const { done } = await commitRollover(home, mutation, {
    decide,
    stage: ({ rolloverId, token }) => home.destination.stage(rolloverId, token),
  });
  // A crash here leaves a valid token in its stage. A replay, or `resume`, publishes it.
  await reconcile(home, { ...mutation.caller, mutation: done.mutationId }, done.rolloverId);
  return home.store.read(async (tx) => ({
    ...done,
    ...describe(await requireRollover(tx, done.rolloverId), home.destination),
    digest: await tx.rollovers.digest(done.rolloverId) ?? null,
  }));
}
