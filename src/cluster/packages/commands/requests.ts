import { argument, type Command, command, group } from "../../../core/commands/command.ts";
import { readInput } from "../../../core/commands/terminal.ts";
import { optional, required } from "../../../core/operations/parameter.ts";
import { count, DnsLabel } from "../../../platform/fields.ts";
import { parseJson } from "../../../platform/json.ts";
import type { Site } from "../../../site/site.ts";
import { ManagerClient } from "../../approvals/adapters/client.ts";
import {
  approvalCommands,
  planOptions,
  projectId,
  request,
} from "../../approvals/commands/request.ts";
import { LARGEST_DOCUMENT, Lock, relocate, Repository } from "../formats.ts";

export function packageRequests(site: Site): Command {
  const client = () => new ManagerClient(site, "package");
  const withLock = (kind: "install" | "upgrade", brief: string) =>
    command({
      brief,
      examples: [`peppermill-request package ${kind} shop < greeter.lock`],
      options: {
        projectId,
        from: optional(Repository, "REPOSITORY", "A copy, in the place of the lock's repository"),
        ...planOptions,
      },
      async run(input, out) {
        const bytes = await readInput(LARGEST_DOCUMENT, "The lock");
        const lock = relocate(parseJson(Lock, bytes, "The lock"), input.from);
        await request(client(), input, { kind, name: lock.name, lock }, out);
      },
    });
  return group("Plan and approve installs of packages", {
    install: withLock("install", "Ask to install the package whose lock is on stdin"),
    upgrade: withLock("upgrade", "Ask to replace a package by the release whose lock is on stdin"),
    rollback: command({
      brief: "Ask to make an earlier release of a package active again",
      examples: ["peppermill-request package rollback shop greeter"],
      options: {
        projectId,
        name: argument(required(DnsLabel, "PACKAGE", "The package")),
        to: optional(count(1, 1e9), "GENERATION", "Default: the one before the active one"),
        ...planOptions,
      },
      run: (input, out) =>
        request(client(), input, { kind: "rollback", name: input.name, to: input.to }, out),
    }),
    ...approvalCommands(site, "package"),
  });
}
