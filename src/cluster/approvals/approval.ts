/**
 * An approval: one strong user writes an immutable plan and proposes it, a different one decides,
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

export type Standing = "planned" | "proposed" | Verdict | "consumed" | "expired";

export function standingOf(
  { plan, proposed, verdict, consumedAs }: Approval,
  now: number,
): Standing {
  if (consumedAs) return "consumed";
  if (verdict === "rejected") return verdict;
  if (now >= Date.parse(plan.expiresAt)) return "expired";
  return verdict ?? (proposed ? "proposed" : "planned");
}

export function planDigest(plan: Plan): string {
  return digestOf("plan", plan);
}

export interface ApprovalTx<Action = unknown> extends Ledger {
  authority: ManagerKind;
  /** A subject's roles in a project. A disabled subject has none. */
  rolesOf(projectId: string, subject: string): Promise<string[]>;
  approvals: {
    get(planId: string): Promise<Approval<Action> | undefined>;
    /** Plans that have not expired, in the order of their IDs. */
    list(filter: {
      standing: "proposed" | "approved";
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
  tx: Pick<ApprovalTx, "authority" | "rolesOf">,
  projectId: string,
  subject: string,
  to: "look" | "act",
): Promise<void> {
  const [roles, needed] = [await tx.rolesOf(projectId, subject), `${tx.authority}-admin`];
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

export function requireStanding(approval: Approval, now: number, wanted: Standing): void {
  const standing = standingOf(approval, now);
  if (standing === wanted) return;
  throw new PeppermillError(
    "wrong_state",
    `Plan ${approval.plan.planId} is ${standing}, not ${wanted}.`,
    standing === "expired" ? "Make a new plan." : null,
  );
}

/** What an executor checks in the transaction that consumes: both people still have the right. */
export async function requireExecutable(
  tx: ApprovalTx,
  approval: Approval,
  now: number,
): Promise<void> {
  requireStanding(approval, now, "approved");
  for (const subject of [approval.plan.requester, approval.decider!]) {
    await requirePermission(tx, approval.plan.projectId, subject, "act");
  }
}
