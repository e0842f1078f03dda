/** The database itself: whether it answers, its journal of endings, and its clock. @module */
import type { EndingsFolder, EndingsTx } from "../endings/entry.ts";
import { type Holder, newTokenLine } from "../endings/holder.ts";
import type { JournaledStore } from "../endings/journaled_store.ts";
import {
  type Clock,
  clockFault,
  earliestTime,
  provenTime,
  timeOf,
  unwitnessed,
} from "../ledger/clock.ts";
import type { RolloverTx } from "../rollover/rollover.ts";
import { type Finding, fromError, many, MOST_COUNTED } from "./finding.ts";

export interface HomeTx extends EndingsTx, RolloverTx {
  /** Whether a credential starts or stops working after `from` and by `to`. */
  changesBetween(from: number, to: number): Promise<boolean>;
  /** Live credentials that a restore left with no token, and that no open rollover replaces. */
  withoutToken(now: number, limit: number): Promise<Holder[]>;
}

type Reader = JournaledStore<HomeTx>;

export async function* checkClock(store: Reader, clock: Clock): AsyncGenerator<Finding> {
  const [earliest, latest] = [earliestTime(clock), timeOf(clock)];
  const fault = clockFault(clock);
  const affectsTokens = earliest < latest &&
    await store.read((tx) => tx.changesBetween(earliest, latest));
  if (fault) {
    yield fromError(
      affectsTokens || clock.now < clock.lastEventAt! ? "critical" : "warning",
      fault,
    );
  } else if (provenTime(clock) < clock.now) {
    // Time that was only assumed decides no verdict, and holds up nothing but the GC.
    const level = affectsTokens ? "critical" : earliest < clock.now ? "warning" : "note";
    yield fromError(level, unwitnessed(clock));
  }
}

/** A journal that is damaged or behind is mended here, if that can be done. */
export async function* checkJournal(store: Reader, folder: EndingsFolder): AsyncGenerator<Finding> {
  const home = await store.read(async (tx) => tx.endings.format > 1 && await tx.endings.home());
  if (!home) return;
  const fault = await store.mend({ anew: folder.read(home)?.damaged });
  if (!fault) return;
  const message =
    `The journal of endings cannot be written, so a restore could undo an ending. ${fault.message}`;
  yield { level: "warning", code: "journal_behind", message, fix: fault.hint };
}

export async function* checkTokenless(store: Reader, now: number): AsyncGenerator<Finding> {
  const found = await store.read((tx) => tx.withoutToken(now, MOST_COUNTED));
  if (found.length === 0) return;
  const [{ credentialId, subject }] = found;
  const command = await store.read((tx) => newTokenLine(tx, found[0]));
  yield {
    level: "warning",
    code: "token_lost",
    message: `Credentials that a restore left with no token: ${many(found.length)}. ` +
      `The first is ${credentialId}, of ${subject}.`,
    fix: `Run \`${command}\`, or revoke that credential.`,
  };
}
