/** "Am I safe?": everything that could lock somebody out, each with the command that mends it. @module */
import { type Clock, clockFault } from "../core/clock.ts";
import { type Check, type Finding, fromError, LEVELS, type StatusHome } from "./finding.ts";
import { checkExpiry, checkHandovers } from "./handovers.ts";
import { checkImports } from "./imports.ts";
import { keyChecks } from "./keys.ts";

/** Worst first. A check that cannot run is a finding itself. */
export async function examine(
  home: StatusHome,
  expiringWithin: number,
  own: Check[],
): Promise<Finding[]> {
  const clock = await home.store.read((tx) => tx.clock());
  const { now } = clock;
  const checks: Check[] = [
    () => checkClock(clock),
    ...await keyChecks(home, now),
    () => checkHandovers(home, now),
    () => checkExpiry(home, now, expiringWithin),
    () => home.store.read((tx) => checkImports(tx.imports)),
    ...own,
  ];
  const findings: Finding[] = [];
  for (const check of checks) {
    try {
      for await (const finding of await check()) findings.push(finding);
    } catch (error) {
      findings.push(fromError("warning", error));
    }
  }
  return LEVELS.flatMap((level) => findings.filter((finding) => finding.level === level))
    .filter(({ message }, i, all) => all.findIndex((other) => other.message === message) === i);
}

function* checkClock(clock: Clock): Generator<Finding> {
  const fault = clockFault(clock);
  if (fault) yield fromError(clock.now < clock.mark! ? "critical" : "warning", fault);
}
