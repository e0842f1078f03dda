/**
 * An approval: one user writes an immutable plan and proposes it, a different one decides,
 * and an executor consumes it once.
 * @module
 */
import type { Ledger } from "../../core/ledger/mutation.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { digestOf } from "../../platform/json.ts";
import { MINUTE } from "../../platform/time.ts";
import type { ManagerKind } from "./kinds.ts";

export const LONGEST_PLAN = 15 * MINUTE;

/** All of it is under the digest that is approved. */
export interface Plan<Action = unknown> {
  /** The kind of manager that holds it. */
  authority: ManagerKind;
  planId: string;
  projectId: string;
  requester: string;
  action: Action;
  /** What the manager knew of the action's effect, for the approver to read. */
  effect: Record<string, string | number | null>;
  createdAt: string;
  expiresAt: string;
}

export type Verdict = "approved" | "rejected";

/** A plan, and what has become of it. */
export interface Approval<Action = unknown> {
  plan: Plan<Action>;
  digest: string;
  proposed: boolean;
  verdict: Verdict | null;
  decider: string | null;
  reason: string | null;
  /** The ID of what the executor made of it. */
  consumedAs: string | null;
}

export type PlanState = "planned" | "proposed" | Verdict | "consumed" | "expired";

export function stateOf({ plan, proposed, verdict, consumedAs }: Approval, now: number): PlanState {
  if (consumedAs) return "consumed";
  if (verdict === "rejected") return verdict;
  if (now >= Date.parse(plan.expiresAt)) return "expired";
  return verdict ?? (proposed ? "proposed" : "planned");
}

export function planDigest(plan: Plan): string {
  return digestOf("plan", plan);
}

export interface ApprovalTx<Action = unknown> extends Ledger {
  manager: ManagerKind;
  /** A subject's roles in a project. A disabled subject has none. */
  rolesOf(projectId: string, subject: string): Promise<string[]>;
  approvals: {
    get(planId: string): Promise<Approval<Action> | undefined>;
    /** Plans that have not expired, in the order of their IDs. */
    list(filter: {
      state: "proposed" | "approved";
      projectId?: string;
      now: number;
      after?: string;
      limit: number;
    }): Promise<Approval<Action>[]>;
    add(plan: Plan<Action>, digest: string): Promise<void>;
    propose(planId: string, at: number): Promise<void>;
    decide(
      decision: { planId: string; verdict: Verdict; decider: string; reason?: string; at: number },
    ): Promise<void>;
    consume(planId: string, consumedAs: string, at: number): Promise<void>;
  };
}

/** Viewers may only look. The refusal is the same whether or not the project exists. */
export async function requirePermission(
  tx: Pick<ApprovalTx, "manager" | "rolesOf">,
  projectId: string,
  subject: string,
  to: "look" | "act",
): Promise<void> {
  const roles = await tx.rolesOf(projectId, subject);
  const needed = `${tx.manager}-admin`;
  if (roles.includes(needed) || (to === "look" && roles.includes("viewer"))) return;
  throw new PeppermillError("forbidden", `${subject} is no ${needed} of project ${projectId}.`);
}

/** With a digest, the plan must be exactly the one that the caller saw. */
export async function requireApproval<Action>(
  tx: ApprovalTx<Action>,
  { projectId, planId, digest }: { projectId: string; planId: string; digest?: string },
): Promise<Approval<Action>> {
  const approval = await tx.approvals.get(planId);
  if (approval?.plan.projectId !== projectId) {
    throw new PeppermillError("not_found", `Project ${projectId} has no plan ${planId}.`);
  }
  if (planDigest(approval.plan) === (digest ?? approval.digest)) return approval;
  throw new PeppermillError("proof_mismatch", `Plan ${planId} has another digest.`);
}

export function requireState(approval: Approval, now: number, wanted: PlanState): void {
  const state = stateOf(approval, now);
  if (state === wanted) return;
  throw new PeppermillError(
    "wrong_state",
    `Plan ${approval.plan.planId} is ${state}, not ${wanted}.`,
    state === "expired" ? "Make a new plan." : null,
  );
}

/** What an executor checks in the transaction that consumes: both people still have the right. */
export async function requireExecutable(
  tx: ApprovalTx,
  approval: Approval,
  now: number,
): Promise<void> {
  requireState(approval, now, "approved");
  for (const subject of [approval.plan.requester, approval.decider!]) {
    await requirePermission(tx, approval.plan.projectId, subject, "act");
  }
}
