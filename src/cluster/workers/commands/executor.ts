import { type Command, command } from "../../../core/commands/command.ts";
import { readInput } from "../../../core/commands/terminal.ts";
import { optional } from "../../../core/operations/parameter.ts";
import { Path } from "../../../platform/fields.ts";
import { parseJson } from "../../../platform/json.ts";
import { CommandFile } from "../../approvals/protocol.ts";
import { execute, type Executor } from "../execute.ts";
import { printDelivered } from "./delivered.ts";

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
      const text = await readInput(4096, "The command", command);
      printDelivered(out, await execute(executor, parseJson(CommandFile, text, "The command")));
    },
  });
}
