/** What travels between `peppermill-request`, a manager and an executor. @module */
import * as v from "valibot";
import { Digest, Id, Label, oneOf, record, wholeNumber } from "../../platform/fields.ts";
import { SECOND } from "../../platform/time.ts";
import { type Approval, LONGEST_PLAN, type PlanState } from "./approval.ts";
import { ProjectId } from "./roles.ts";

export const LARGEST_BODY = 64 * 1024;
export const PENDING_PAGE = 32;

const plan = { projectId: ProjectId, planId: Id };

export const Request = v.variant("operation", [
  record({
    operation: v.literal("plan"),
    ...plan,
    action: v.unknown(),
    seconds: v.optional(wholeNumber(1, LONGEST_PLAN / SECOND), LONGEST_PLAN / SECOND),
  }),
  record({ operation: v.literal("propose"), ...plan, digest: Digest }),
  record({
    operation: v.literal("decide"),
    ...plan,
    digest: Digest,
    verdict: oneOf(["approved", "rejected"]),
    reason: v.optional(Label),
  }),
  record({ operation: v.literal("inspect"), ...plan }),
  record({ operation: v.literal("pending"), projectId: ProjectId, after: v.optional(Id) }),
], "must be plan, propose, decide, inspect or pending");

export type Request = v.InferOutput<typeof Request>;

export type Shown = Omit<Approval, "proposed" | "verdict"> & { state: PlanState; outcome?: string };
export type Changed = Shown & { status: "created" | "existing" };
export type Pending = { plans: Shown[]; next: string | null };

/** An executor's command file. It holds no secret, and gives no right that the database does not. */
export const CommandFile = record({ authority: oneOf(["worker"]), ...plan, digest: Digest });
export type CommandFile = v.InferOutput<typeof CommandFile>;
