import { withAdvice } from "../../platform/advice.ts";
import { Duration } from "../../platform/fields.ts";
import { findKey } from "../keys/key.ts";
import { confirmClock } from "../ledger/audit.ts";
import { examine } from "../status/status.ts";
import { type Command, command, group, mutation, withDefault } from "./command.ts";
import type { AdminHome } from "./home.ts";
import { setWarning } from "./terminal.ts";

const EXIT_STATUS = { ok: 0, warning: 1, critical: 4 };

export function statusCommand(home: AdminHome): Command {
  return command({
    brief: "Check the database, keys, backups, file modes, the clock, unfinished work and expiries",
    details: "It exits with 0 if all is well, 1 on a warning, and 4 if tokens are failing now.",
    examples: [`${home.program} status`, `${home.program} status --expiring 30d --json`],
    options: {
      expiring: withDefault(
        Duration,
        "D",
        "Warn of credentials that expire within this time",
        "14d",
      ),
    },
    async run({ expiring }, out) {
      const usageIsReadable = () => home.lastUsed([]).then(() => []);
      const findings = (await examine(home, expiring, [usageIsReadable, ...home.checks]))
        .map(withAdvice);
      setWarning(undefined);
      const active = await home.store.read((tx) => findKey(tx, "active"));
      const worst = findings[0]?.level ?? "note";
      const status = worst === "note" ? "ok" : worst;
      Deno.exitCode = EXIT_STATUS[status];
      if (out.json) return out.lines([{ status, activeKeyId: active?.keyId ?? null, findings }]);
      out.text([
        `Status: ${status}.${
          active ? ` Key ${active.keyId} is active, generation ${active.generation}.` : ""
        }`,
        ...findings.map(({ level, message, fix }) =>
          `${level}: ${message}${fix ? `\n  ${fix}` : ""}`
        ),
      ].join("\n\n"));
    },
  });
}

export function clockCommands(home: AdminHome): Command {
  return group("Settle a doubt about the clock", {
    confirm: mutation({
      brief: "State that the clock is right",
      details:
        "It is needed after more than two days in which no gate and no command ran, and after the\n" +
        "clock has jumped. Check the clock first: expiry and retention depend on it.",
      examples: [`${home.program} clock confirm`],
      options: {},
      run: async (_, caller, out) => out.record(await confirmClock(home.store, caller)),
    }),
  });
}
