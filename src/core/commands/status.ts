import type { AdminHome } from "../operations/home.ts";
import { checkStatus, confirmTheClock } from "../operations/status.ts";
import { type Command, commandFor, group } from "./command.ts";
import { setWarning } from "./terminal.ts";

const EXIT_FOR = { ok: 0, warning: 1, critical: 4 };

export function statusCommand(home: AdminHome): Command {
  return commandFor(checkStatus, home, {
    details: "It exits with 0 if all is well, 1 on a warning, and 4 if tokens are failing now.",
    examples: [`${home.program} status`, `${home.program} status --expiring 30d --json`],
    print({ status, activeKeyId, generation, findings }, out) {
      // If the journal is behind, that is among the findings.
      setWarning(undefined);
      Deno.exitCode = EXIT_FOR[status];
      if (out.json) return out.lines([{ status, activeKeyId, findings }]);
      const active = activeKeyId
        ? ` Pepper ${activeKeyId} is active, generation ${generation}.`
        : "";
      const paragraphs = findings.map(({ level, message, fix }) =>
        `${level}: ${message}${fix ? `\n  ${fix}` : ""}`
      );
      out.text([`Status: ${status}.${active}`, ...paragraphs].join("\n\n"));
    },
  });
}

export function clockCommands(home: AdminHome): Command {
  return group("Remove a doubt about the clock", {
    confirm: commandFor(confirmTheClock, home, {
      details:
        "It is needed after more than two days in which no gate and no command ran, and after the\n" +
        "clock has jumped. Check the clock first: expiry and retention depend on it.",
      examples: [`${home.program} clock confirm`],
    }),
  });
}
