/**
 * Each resident process under load and faults. A wrong answer stops the run.
 * `SOAK_MINUTES` (10) sets how long each case lasts, and `SOAK_CASES` which cases run.
 * @module
 */
import { SECOND } from "../../src/platform/time.ts";
import { soakClusterGate, soakEdgeGate } from "./gate.ts";
import { soakManager } from "./manager.ts";
import type { Tally } from "./tally.ts";

/** Only a home of 10,000 credentials has a row cache. */
const CASES: Record<string, (minutes: number) => Promise<Tally>> = {
  small: (minutes) => soakEdgeGate(10_000, "wal", minutes),
  large: (minutes) => soakEdgeGate(1_000_000, "wal", minutes),
  rollback: (minutes) => soakEdgeGate(10_000, "rollback", minutes),
  cluster: (minutes) => soakClusterGate(1_000_000, minutes),
  manager: soakManager,
};

export async function soak(): Promise<void> {
  const minutes = Number(Deno.env.get("SOAK_MINUTES") ?? 10);
  const names = Deno.env.get("SOAK_CASES")?.split(",") ?? Object.keys(CASES);
  if (!(minutes >= 1) || names.some((name) => !Object.hasOwn(CASES, name))) {
    throw new Error(`SOAK_MINUTES is 1 or more, and SOAK_CASES are among ${Object.keys(CASES)}.`);
  }
  console.log(
    "\n| Case | Requests | Answers checked | Faults | Slowest recovery | " +
      "Anonymous RSS after each minute, MiB | `state/` beyond the database, KiB |\n" +
      "|---|--:|--:|--:|--:|---|---|",
  );
  for (const name of names) {
    const tally = await CASES[name](minutes);
    const cells = [
      `\`${name}\``,
      Math.round(tally.requests).toLocaleString("en"),
      tally.checks,
      tally.faults,
      `${(tally.slowestRecovery / SECOND).toFixed(1)} s`,
      tally.memory.map((size) => size.toFixed(0)).join(" "),
      tally.disk.join(" "),
    ];
    console.log(`| ${cells.join(" | ")} |`);
  }
}
