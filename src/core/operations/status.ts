/** The operations that look at the home as a whole, and at its clock. @module */
import { withAdvice } from "../../platform/advice.ts";
import { Duration } from "../../platform/fields.ts";
import { findKey } from "../keys/key.ts";
import { confirmClock } from "../ledger/audit.ts";
import { examine } from "../status/status.ts";
import type { AdminHome } from "./home.ts";
import { change, operation } from "./operation.ts";
import { withDefault } from "./parameter.ts";

export const checkStatus = operation({
  brief:
    "Check the database, peppers, backups, file modes, the clock, unfinished work and expiries",
  input: {
    expiring: withDefault(Duration, "D", "Warn of credentials that expire within this time", "14d"),
  },
  async run(home: AdminHome, { expiring }) {
    const usageIsReadable = () => home.lastUsed([]).then(() => []);
    const findings = await examine(home, expiring, [usageIsReadable, ...home.checks]);
    const active = await home.store.read((tx) => findKey(tx, "active"));
    const worst = findings[0]?.level ?? "note";
    return {
      status: worst === "note" ? "ok" as const : worst,
      activeKeyId: active?.keyId ?? null,
      generation: active?.generation ?? null,
      findings: findings.map(withAdvice),
    };
  },
});

export const confirmTheClock = change({
  brief: "State that the clock is right",
  input: {},
  run: ({ store }: Pick<AdminHome, "store">, _, caller) => confirmClock(store, caller),
});
