import { count, Id, Instant, matching } from "../../platform/fields.ts";
import { formatInstant } from "../../platform/time.ts";
import { Subject } from "../credentials/fields.ts";
import { type Command, command, group, optional, toggle } from "./command.ts";
import type { AdminHome } from "./home.ts";
import { pageOptions, printList } from "./listing.ts";

const Action = matching(/^[a-z_.]{1,64}$/, "must be an action such as credential.revoke");

export function auditCommands(home: AdminHome): Command {
  return group("Read the audit log", {
    list: command({
      brief: "List audit events, oldest first",
      examples: [
        `${home.program} audit list --reverse --limit 20`,
        `${home.program} audit list --subject user:alice --since 2030-01-01`,
        `${home.program} audit list --all --json > audit.jsonl`,
      ],
      options: {
        action: optional(Action, "ACTION", "Only this action, such as credential.revoke"),
        subject: optional(Subject, "TYPE:ID", "Only about this subject"),
        credential: optional(Id, "ID", "Only about this credential"),
        key: optional(Id, "KEY", "Only about this key"),
        since: optional(Instant, "TIME", "Only from this time on"),
        until: optional(Instant, "TIME", "Only before this time"),
        reverse: toggle("Newest first"),
        ...pageOptions(count(1, Number.MAX_SAFE_INTEGER)),
      },
      async run(input, out) {
        const filter = { ...input, through: await home.store.lastFinalEvent?.() };
        await printList(out, input, {
          name: "events",
          columns: ["seq", "at", "action", "actor", "subject", "credentialId", "keyId"],
          fetch: async (after, limit) =>
            (await home.store.read((tx) => tx.events.list({ ...filter, after, limit })))
              .map((event) => ({ ...event, at: formatInstant(event.at) })),
          cursor: (event) => event.seq,
        });
      },
    }),
  });
}
