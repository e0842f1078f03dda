/** A manager's five operations, for a user who is already authenticated and within the quota. @module */
import { auditAs, type Store, trustedTime } from "../../core/ledger/mutation.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { canonical } from "../../platform/json.ts";
import { formatInstant, SECOND } from "../../platform/time.ts";
import {
  type Approval,
  type ApprovalTx,
  type Plan,
  planDigest,
  requireApproval,
  requirePermission,
  requireState,
  stateOf,
} from "./approval.ts";
import type { User } from "./assertion.ts";
import { type Changed, type Pending, PENDING_PAGE, type Request, type Shown } from "./protocol.ts";

/** The part of a manager that knows what is being approved. */
export interface ManagedActions<Tx, Action> {
  /** Parses an action, and refuses one that does not belong in the project. */
  read(action: unknown, projectId: string): Action;
  effectOf(tx: Tx, projectId: string, action: Action): Promise<Plan["effect"]>;
  /** How far the executor has got with a consumed plan, where the manager may know that. */
  outcomeOf?(tx: Tx, planId: string): Promise<string>;
}

type Op<Name> = Extract<Request, { operation: Name }>;
type Status = Changed["status"];

export function manage<Action, Tx extends ApprovalTx<Action>>(
  store: Store<Tx>,
  actions: ManagedActions<Tx, Action>,
  user: User,
  request: Request,
): Promise<Changed | Shown | Pending> {
  if (request.operation === "pending") return store.read((tx) => pending(tx, request));
  if (request.operation === "inspect") {
    return store.read(async (tx) => {
      const shown = show(await requireApproval(tx, request), (await tx.clock()).now);
      return shown.consumedAs
        ? { ...shown, outcome: await actions.outcomeOf?.(tx, request.planId) }
        : shown;
    });
  }
  return store.write((tx) => takeStep(tx, actions, user, request), true);
}

/** A plan's ID serves as its mutation ID: each step happens once, and a repeat of it is `existing`. */
async function takeStep<Action, Tx extends ApprovalTx<Action>>(
  tx: Tx,
  actions: ManagedActions<Tx, Action>,
  user: User,
  request: Op<"plan" | "propose" | "decide">,
): Promise<Changed> {
  const { operation, projectId, planId } = request;
  const now = await trustedTime(tx);
  await requirePermission(tx, projectId, user.subject, "act");
  const status = request.operation === "plan"
    ? await plan(tx, actions, user, request, now)
    : request.operation === "propose"
    ? await propose(tx, user, request, now)
    : await decide(tx, user, request, now);
  const shown = show(await requireApproval(tx, { projectId, planId }), now);
  if (status === "created") {
    const detail = {
      projectId,
      digest: shown.digest,
      state: shown.state,
      assurance: user.assurance,
    };
    const audit = auditAs(tx, { actor: user.subject }, now, planId);
    await audit([{ action: `${tx.manager}.${operation}`, detail }]);
  }
  return { status, ...shown };
}

async function plan<Action, Tx extends ApprovalTx<Action>>(
  tx: Tx,
  actions: ManagedActions<Tx, Action>,
  user: User,
  { projectId, planId, seconds, ...request }: Op<"plan">,
  now: number,
): Promise<Status> {
  const action = actions.read(request.action, projectId);
  const asked = { projectId, requester: user.subject, action };
  const earlier = (await tx.approvals.get(planId))?.plan;
  if (earlier) {
    const lasts = Date.parse(earlier.expiresAt) - Date.parse(earlier.createdAt);
    const isSame = canonical({ ...earlier, ...asked }) === canonical(earlier);
    if (isSame && lasts === seconds * SECOND) return "existing";
    throw new PeppermillError(
      "mutation_conflict",
      `The plan ID ${planId} was already used, for something else or by somebody else.`,
    );
  }
  const plan = {
    authority: tx.manager,
    planId,
    ...asked,
    effect: await actions.effectOf(tx, projectId, action),
    createdAt: formatInstant(now),
    expiresAt: formatInstant(now + seconds * SECOND),
  };
  await tx.approvals.add(plan, planDigest(plan));
  return "created";
}

async function propose(
  tx: ApprovalTx,
  user: User,
  request: Op<"propose">,
  now: number,
): Promise<Status> {
  const approval = await requireApproval(tx, request);
  if (approval.plan.requester !== user.subject) {
    throw new PeppermillError("forbidden", "Only its author can propose a plan.");
  }
  if (approval.proposed) return "existing";
  requireState(approval, now, "planned");
  await tx.approvals.propose(request.planId, now);
  return "created";
}

async function decide(
  tx: ApprovalTx,
  user: User,
  request: Op<"decide">,
  now: number,
): Promise<Status> {
  const { planId, verdict, reason } = request;
  const approval = await requireApproval(tx, request);
  if (approval.plan.requester === user.subject) {
    throw new PeppermillError(
      "forbidden",
      "A plan must be decided by somebody other than its author.",
    );
  }
  if (approval.verdict) {
    const isSame = approval.decider === user.subject && approval.verdict === verdict &&
      approval.reason === (reason ?? null);
    if (isSame) return "existing";
    throw new PeppermillError(
      "conflict",
      `Plan ${planId} was already ${approval.verdict} by ${approval.decider}.`,
    );
  }
  requireState(approval, now, "proposed");
  if (verdict === "approved") {
    await requirePermission(tx, request.projectId, approval.plan.requester, "act");
  }
  await tx.approvals.decide({ planId, verdict, decider: user.subject, reason, at: now });
  return "created";
}

async function pending(tx: ApprovalTx, { projectId, after }: Op<"pending">): Promise<Pending> {
  const { now } = await tx.clock();
  const limit = PENDING_PAGE + 1;
  const found = await tx.approvals.list({ state: "proposed", projectId, now, after, limit });
  const plans = found.slice(0, PENDING_PAGE).map((approval) => show(approval, now));
  return { plans, next: found.length > PENDING_PAGE ? plans.at(-1)!.plan.planId : null };
}

function show(approval: Approval, now: number): Shown {
  const { plan, digest, decider, reason, consumedAs } = approval;
  return { state: stateOf(approval, now), digest, plan, decider, reason, consumedAs };
}
