import { misuse } from "../../../core/commands/command.ts";
import { optional } from "../../../core/operations/parameter.ts";
import { matching, parse } from "../../../platform/fields.ts";
import { ObjectName, SecretKey, SecretTarget } from "../target.ts";

export const secretOptions = {
  secret: optional(
    matching(/^[^/]+\/[^/]+$/, "must be NAMESPACE/NAME"),
    "NS/NAME",
    "Deliver to this Secret",
  ),
  secretKey: optional(SecretKey, "KEY", "The Secret's key (default: token)"),
  deployment: optional(ObjectName, "NAME", "A Deployment beside the Secret, to restart each time"),
};

export function secretTargetOf(
  options: Partial<Record<keyof typeof secretOptions, string>>,
): SecretTarget {
  if (!options.secret) throw misuse("Give --secret NAMESPACE/NAME.");
  const [namespace, secret] = options.secret.split("/");
  const { secretKey: key, deployment } = options;
  return parse(SecretTarget, { namespace, secret, key, deployment }, "--secret");
}
