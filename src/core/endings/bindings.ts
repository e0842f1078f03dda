import { PeppermillError } from "../../platform/errors.ts";
import { quote } from "../../platform/shell.ts";
import type { EndingsTx, Entry } from "./entry.ts";

/** The issuing authority may not touch role bindings, so their owner must revoke them again. */
export async function requireBindingsRevoked(tx: EndingsTx, lacking: Entry[]): Promise<void> {
  const commands: string[] = [];
  for (const { action, subject, detail } of lacking) {
    if (action !== "binding.revoke") continue;
    const last = async (action: string) =>
      (await tx.events.list({ action, subject, reverse: true, limit: 1000 })).find((event) =>
        event.detail?.projectId === detail!.projectId && event.detail?.role === detail!.role
      )?.seq ?? 0;
    if (await last("binding.grant") <= await last(action)) continue;
    commands.push(
      `\`peppermill-setup binding revoke ${detail!.projectId} ${quote(subject!)} ${detail!.role}\``,
    );
  }
  if (commands.length === 0) return;
  throw new PeppermillError(
    "wrong_state",
    "The database holds role bindings that have been revoked since.",
    `Run ${commands.join(" and ")}, then restore again.`,
  );
}
