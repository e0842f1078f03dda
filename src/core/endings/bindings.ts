import { PeppermillError } from "../../platform/errors.ts";
import { quote } from "../../platform/shell.ts";
import type { EndingsTx, Entry } from "./entry.ts";

/** `peppermill-admin` may not change role bindings, so the database's owner must revoke them again. */
export async function requireBindingsRevoked(tx: EndingsTx, lacking: Entry[]): Promise<void> {
  const commands: string[] = [];
  for (const { action, subject, detail } of lacking) {
    if (action !== "binding.revoke") continue;
    const { projectId, role } = detail!;
    const lastSeq = async (action: string) =>
      (await tx.events.list({ action, subject, reverse: true, limit: 1000 }))
        .find(({ detail }) => detail?.projectId === projectId && detail?.role === role)?.seq ?? 0;
    if (await lastSeq("binding.grant") <= await lastSeq("binding.revoke")) continue;
    commands.push(`\`peppermill-setup binding revoke ${projectId} ${quote(subject!)} ${role}\``);
  }
  if (commands.length === 0) return;
  throw new PeppermillError(
    "wrong_state",
    "The database holds role bindings that have been revoked since.",
    `Run ${commands.join(" and ")}, then restore again.`,
  );
}
