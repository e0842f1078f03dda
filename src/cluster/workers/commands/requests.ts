import { argument, type Command, command, group } from "../../../core/commands/command.ts";
import { Expires, Subject } from "../../../core/credentials/fields.ts";
import { GRANT } from "../../../core/operations/new_credential.ts";
import { optional, required } from "../../../core/operations/parameter.ts";
import { asText, Duration } from "../../../platform/fields.ts";
import type { Site } from "../../../site/site.ts";
import { ManagerClient } from "../../approvals/adapters/client.ts";
import {
  approvalCommands,
  planOptions,
  projectId,
  request,
} from "../../approvals/commands/request.ts";
import { secretOptions, secretTargetOf } from "./secret.ts";

export function workerRequests(site: Site): Command {
  const common = {
    projectId,
    subject: argument(required(Subject, "WORKER", "worker:PROJECT/NAME")),
    ...secretOptions,
    ...planOptions,
  };
  const { scopes, name, rate } = GRANT;
  const client = () => new ManagerClient(site, "worker");
  return group("Plan and approve deliveries of Workers' credentials", {
    issue: command({
      brief: "Ask for a Worker's first credential",
      examples: [
        "peppermill-request worker issue shop worker:shop/billing --secret apps/billing-token --scope read",
      ],
      options: {
        ...common,
        scopes,
        name,
        rate,
        expires: optional(
          asText(Expires),
          "WHEN",
          "A duration, instant or never (default: 365d)",
        ),
      },
      run(input, out) {
        const { subject, scopes, name, rate, expires } = input;
        const target = secretTargetOf(input);
        const action = { kind: "issue", subject, target, scopes, name, rate, expires };
        return request(client(), input, action, out);
      },
    }),
    rotate: command({
      brief: "Ask for a replacement of a Worker's credential, in the Secret that holds it",
      examples: [
        "peppermill-request worker rotate shop worker:shop/billing --secret apps/billing-token",
      ],
      options: {
        ...common,
        expires: optional(
          asText(Expires),
          "WHEN",
          "A new expiry (default: the old lifetime afresh, from its delivery)",
        ),
        overlap: optional(
          asText(Duration),
          "D",
          "How long the old one works after the new one is used (default: 5m)",
        ),
      },
      run(input, out) {
        const { subject, expires, overlap } = input;
        const action = { kind: "rotate", subject, target: secretTargetOf(input), expires, overlap };
        return request(client(), input, action, out);
      },
    }),
    ...approvalCommands(site, "worker"),
  });
}
