import { CommandFile } from "../approvals/protocol.ts";
import { Path } from "../core/fields.ts";
import { parseJson } from "../core/json.ts";
import { execute, type Executor } from "../delivery/execute.ts";
import { type Command, command, optional } from "./command.ts";
import { printDelivered } from "./delivered.ts";
import { readInput } from "./terminal.ts";

export function executorCommand(executor: Executor): Command {
  return command({
    brief: "Run one approved delivery, from its command file",
    details: "Running it again finishes it, or answers `existing`.",
    examples: [
      "peppermill-worker-executor < command.json",
      "peppermill-worker-executor --command import/command.json",
    ],
    options: { command: optional(Path, "FILE", "The file, in the import folder (default: stdin)") },
    async run({ command }, out) {
      const file = parseJson(
        CommandFile,
        await readInput(4096, "The command", command),
        "The command",
      );
      printDelivered(out, await execute(executor, file));
    },
  });
}
