/** "Am I safe?": everything that could lock somebody out, each with the command that mends it. @module */
import { explain } from "../../platform/errors.ts";
import type { EndingsFolder } from "../endings/entry.ts";
import type { JournaledStore } from "../endings/journaled_store.ts";
import { notServing } from "../ledger/home_state.ts";
import { checkExpiry } from "./expiry.ts";
import {
  type Check,
  type Finding,
  fromError,
  LEVELS,
  type StatusHome,
  type StatusTx,
} from "./finding.ts";
import { checkClock, checkJournal, checkTokenless, type HomeTx } from "./home.ts";
import { checkImports } from "./imports.ts";
import { keyChecks } from "./keys.ts";
import { checkRollovers } from "./rollovers.ts";

export interface ExaminedHome extends StatusHome {
  store: JournaledStore<StatusTx & HomeTx>;
  endings: EndingsFolder;
}

/** Worst first. A check that cannot run is a finding itself. */
export async function examine(
  home: ExaminedHome,
  expiringWithin: number,
  own: Check[],
): Promise<Finding[]> {
  const { store } = home;
  const { clock, state, format } = await store.read(async (tx) => (
    { clock: await tx.clock(), state: tx.state(), format: tx.endings.format }
  ));
  // Nothing else that such a database says can be acted on.
  if (state !== "serving") return [fromError("critical", notServing(state))];
  // An empty write records witnessed time. It would also migrate format 1, which is left alone.
  if (format > 1 && clock.outdated) {
    await store.write(() => Promise.resolve(), true).catch(() => {});
  }
  const { now } = clock;
  const checks: Check[] = [
    () => checkClock(store, clock),
    ...await keyChecks(home, now),
    () => checkRollovers(home),
    () => checkExpiry(home, now, expiringWithin),
    () => store.read((tx) => checkImports(tx.imports)),
    () => checkTokenless(store, now),
    () => checkJournal(store, home.endings),
    ...own,
  ];
  const findings: Finding[] = [];
  for (const check of checks) {
    try {
      for await (const finding of await check()) findings.push(finding);
    } catch (error) {
      const level = explain(error).code === "store_damaged" ? "critical" : "warning";
      findings.push(fromError(level, error));
    }
  }
  return LEVELS.flatMap((level) => findings.filter((finding) => finding.level === level))
    .filter(({ message }, i, all) => all.findIndex((other) => other.message === message) === i);
}
