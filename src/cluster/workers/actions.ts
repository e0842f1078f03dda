/** What the Worker manager approves. It knows nothing of how a delivery is made. @module */
import * as v from "valibot";
import { Expires, Rate, Scopes, Subject } from "../../core/credentials/fields.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { asText, Duration, Label, parse, record } from "../../platform/fields.ts";
import type { ManagedActions } from "../approvals/manage.ts";
import { SecretTarget } from "./target.ts";

const common = { subject: Subject, target: SecretTarget };

/** Times stay as they were written, because people read them. */
export const WorkerAction = v.variant("kind", [
  record({
    kind: v.literal("issue"),
    ...common,
    scopes: v.optional(Scopes, []),
    name: v.optional(Label),
    rate: v.optional(Rate),
    expires: v.optional(asText(Expires), "365d"),
  }),
  record({
    kind: v.literal("rotate"),
    ...common,
    expires: v.optional(asText(Expires)),
    overlap: v.optional(asText(Duration), "5m"),
  }),
], "must be issue or rotate");

export type WorkerAction = v.InferOutput<typeof WorkerAction>;

export const workerActions: ManagedActions<unknown, WorkerAction> = {
  read(input, projectId) {
    const action = parse(WorkerAction, input, "The action");
    // The subject must name the project, or one project could replace another's credentials.
    if (action.subject.startsWith(`worker:${projectId}/`)) return action;
    throw new PeppermillError(
      "invalid_input",
      `A Worker of project ${projectId} is called worker:${projectId}/NAME.`,
    );
  },
  effectOf: (_, __, { kind }) =>
    Promise.resolve({
      change: kind === "issue"
        ? "A new token with these scopes is put in the Secret."
        : "The token in the Secret is replaced by one with the same scopes and, unless an expiry is given, the same lifetime afresh. The old one is revoked once the new one is used.",
    }),
};
