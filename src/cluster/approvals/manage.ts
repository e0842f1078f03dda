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
  requireStanding,
  standingOf,
} from "./approval.ts";
import type { User } from "./assertion.ts";
import { type Changed, type Pending, PENDING_PAGE, type Request, type Shown } from "./protocol.ts";

/** The part of a manager that knows what is being approved. */
export interface Subject<Tx, Action> {
  /** Parses an action, and refuses one that does not belong in the project. */
  read(action: unknown, projectId: string): Action;
  effectOf(tx: Tx, projectId: string, action: Action): Promise<Plan["effect"]>;
  /** How far the executor has got with a consumed plan, where the manager may know that. */
  outcomeOf?(tx: Tx, planId: string): Promise<string>;
}

type Op<Name> = Extract<Request, { operation: Name }>;

export function manage<Action, Tx extends ApprovalTx<Action>>(
  store: Store<Tx>,
  subject: Subject<Tx, Action>,
  user: User,
  request: Request,
): Promise<Changed | Shown | Pending> {
  if (request.operation === "pending") return store.read((tx) => pending(tx, request));
  if (request.operation === "inspect") {
    return store.read(async (tx) => {
      const shown = show(await requireApproval(tx, request), (await tx.clock()).now);
      return shown.consumedAs
        ? { ...shown, outcome: await subject.outcomeOf?.(tx, request.planId) }
        : shown;
    });
  }
  // A plan's ID is its mutation ID: each step happens once, and compares what the caller controls.
  return store.write(async (tx): Promise<Changed> => {
    const { operation, projectId, planId } = request;
    const now = await trustedTime(tx);
    await requirePermission(tx, projectId, user.subject, "act");
    const changed = request.operation === "plan"
      ? await plan(tx, subject, user, request, now)
      : request.operation === "propose"
      ? await propose(tx, user, request, now)
      : await decide(tx, user, request, now);
    const shown = show(await requireApproval(tx, { projectId, planId }), now);
    if (changed) {
      const detail = {
        projectId,
        digest: shown.digest,
        state: shown.state,
        assurance: user.assurance,
      };
      await auditAs(tx, { actor: user.subject }, now, planId)([{
        action: `${tx.authority}.${operation}`,
        detail,
      }]);
    }
    return { status: changed ? "created" : "existing", ...shown };
  }, true);
}

async function plan<Action, Tx extends ApprovalTx<Action>>(
  tx: Tx,
  subject: Subject<Tx, Action>,
  user: User,
  { projectId, planId, seconds, ...request }: Op<"plan">,
  now: number,
): Promise<boolean> {
  const asked = {
    projectId,
    requester: user.subject,
    action: subject.read(request.action, projectId),
  };
  const earlier = (await tx.approvals.get(planId))?.plan;
  if (earlier) {
    const lasts = Date.parse(earlier.expiresAt) - Date.parse(earlier.createdAt);
    if (canonical({ ...earlier, ...asked }) === canonical(earlier) && lasts === seconds * SECOND) {
      return false;
    }
    throw new PeppermillError(
      "mutation_conflict",
      `The plan ID ${planId} was already used, for something else or by somebody else.`,
    );
  }
  const plan = {
    authority: tx.authority,
    planId,
    ...asked,
    effect: await subject.effectOf(tx, projectId, asked.action),
    createdAt: formatInstant(now),
    expiresAt: formatInstant(now + seconds * SECOND),
  };
  await tx.approvals.add(plan, planDigest(plan));
  return true;
}

async function propose(
  tx: ApprovalTx,
  user: User,
  request: Op<"propose">,
  now: number,
): Promise<boolean> {
  const approval = await requireApproval(tx, request);
  if (approval.plan.requester !== user.subject) {
    throw new PeppermillError("forbidden", "Only its author can propose a plan.");
  }
  if (approval.proposed) return false;
  requireStanding(approval, now, "planned");
  await tx.approvals.propose(request.planId, now);
  return true;
}

async function decide(
  tx: ApprovalTx,
  user: User,
  request: Op<"decide">,
  now: number,
): Promise<boolean> {
  const { planId, verdict, reason } = request;
  const approval = await requireApproval(tx, request);
  if (approval.plan.requester === user.subject) {
    throw new PeppermillError(
      "forbidden",
      "A plan must be decided by somebody other than its author.",
    );
  }
  if (approval.verdict) {
    if (
      approval.decider === user.subject && approval.verdict === verdict &&
      approval.reason === (reason ?? null)
    ) return false;
    throw new PeppermillError(
      "conflict",
      `Plan ${planId} was already ${approval.verdict} by ${approval.decider}.`,
    );
  }
  requireStanding(approval, now, "proposed");
  if (verdict === "approved") {
    await requirePermission(tx, request.projectId, approval.plan.requester, "act");
  }
  await tx.approvals.decide({ planId, verdict, decider: user.subject, reason, at: now });
  return true;
}

async function pending(tx: ApprovalTx, { projectId, after }: Op<"pending">): Promise<Pending> {
  const { now } = await tx.clock();
  const found = await tx.approvals.list({
    standing: "proposed",
    projectId,
    now,
    after,
    limit: PENDING_PAGE + 1,
  });
  const plans = found.slice(0, PENDING_PAGE).map((approval) => show(approval, now));
  return { plans, next: found.length > PENDING_PAGE ? plans.at(-1)!.plan.planId : null };
}

function show(approval: Approval, now: number): Shown {
  const { plan, digest, decider, reason, consumedAs } = approval;
  return { state: standingOf(approval, now), digest, plan, decider, reason, consumedAs };
}
