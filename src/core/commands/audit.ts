import { listEvents } from "../operations/audit.ts";
import type { AdminHome } from "../operations/home.ts";
import { type Command, group } from "./command.ts";
import { listCommand } from "./listing.ts";

export function auditCommands(home: AdminHome): Command {
  const list = `${home.program} audit list`;
  return group("Read the audit log", {
    list: listCommand(listEvents, home, {
      examples: [
        `${list} --reverse --limit 20`,
        `${list} --subject user:alice --since 2030-01-01`,
        `${list} --all --json > audit.jsonl`,
      ],
      columns: ["seq", "at", "action", "actor", "subject", "credentialId", "keyId"],
    }),
  });
}
