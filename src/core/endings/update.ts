/** Copying the database's entries into the journal, or recording that they could not be. @module */
import { DAY } from "../../platform/time.ts";
import { auditOwnEvent, lastEvent } from "../ledger/audit.ts";
import { provenTime } from "../ledger/clock.ts";
import { notServing } from "../ledger/home_state.ts";
import { bestTime, type Store } from "../ledger/mutation.ts";
import {
  type EndingsFolder,
  type EndingsTx,
  type Entry,
  lastOfEach,
  type OpenJournal,
  pagesAfter,
  positionOf,
} from "./entry.ts";
import { shutIfRewound } from "./rewind.ts";

/** A journal that is written anew drops entries older than this, but never its last `FEWEST_KEPT`. */
const LONGEST_KEPT = 400 * DAY;
const FEWEST_KEPT = 10_000;

/** Appends what the journal lacks, or writes it anew, and then names its last entry in the note. */
export async function updateJournal(
  store: Store<EndingsTx>,
  folder: EndingsFolder,
  { home, anew }: { home: string; anew?: boolean },
): Promise<void> {
  using journal = await folder.open(home);
  await shutIfRewound(store, journal.tail);
  const { last, state } = await store.read(async (tx) => (
    { last: await tx.endings.last(), state: tx.state() }
  ));
  const note = folder.readNote();
  if (!last) return;
  const isUpToDate = note?.kept && note.seq === last.seq && journal.tail?.seq === last.seq;
  if (isUpToDate && !anew) return;

  // Later events wait, because one with a lower number than theirs may still be committed.
  const through = await store.lastFinalEvent?.() ?? Infinity;
  const entriesAfter = (seq: number) =>
    pagesAfter(seq, async (after, limit) => {
      const page = await store.read((tx) => tx.endings.after(after, limit));
      return page.filter(({ seq }) => seq <= through);
    });

  // An older copy lacks entries, which writing the journal anew would lose.
  const mayRewrite = state === "serving" || state === "moved";
  const wantsRewrite = anew || journal.overgrown || last.action === "database.restore";
  if (mayRewrite && (wantsRewrite || !journal.tail)) await rewrite(store, journal, entriesAfter(0));
  else if (journal.tail) {
    for await (const page of entriesAfter(journal.tail.seq)) journal.append(page);
    journal.sync();
  } else throw notServing("rewound");
  if (journal.tail) await folder.writeNote({ home, ...positionOf(journal.tail), kept: true });
}

async function rewrite(
  store: Store<EndingsTx>,
  journal: OpenJournal,
  pages: AsyncIterable<Entry[]>,
): Promise<void> {
  let entries: Entry[] = [];
  let distinct = 0;
  for await (const page of pages) {
    entries.push(...page);
    // Dropping superseded entries whenever the list has doubled bounds the memory.
    if (entries.length > 2 * distinct) distinct = (entries = lastOfEach(entries)).length;
  }
  entries = lastOfEach(entries);
  const oldest = provenTime(await store.read((tx) => tx.clock())) - LONGEST_KEPT;
  const from = entries.findIndex(({ at }, i) => at >= oldest || entries.length - i <= FEWEST_KEPT);
  journal.rewrite(entries.slice(from), entries[from - 1]);
}

/**
 * After the journal could not be written: says whether it lacks an entry, and if so records that for
 * a restore to find. Without a note, the journal is taken to hold the events up to `assumedThrough`.
 */
export async function noteIfBehind(
  store: Store<EndingsTx>,
  folder: EndingsFolder,
  assumedThrough: number,
): Promise<boolean> {
  const { home, last, kind } = await store.read(async (tx) => (
    { home: await tx.endings.home(), last: await tx.endings.last(), kind: tx.endings.kind }
  ));
  const note = folder.readNote();
  if (!home || !last) return false;
  const isInJournal = note?.home === home
    ? note.kept && last.seq <= note.seq
    : last.seq <= assumedThrough;
  if (isInJournal) return false;

  const noted = await folder.writeNote({ home, ...positionOf(last), kept: false });
  // A cluster's job that can write neither file says so in the audit log, and so in later dumps.
  if (!noted && kind === "cluster") await (store.lenient ?? store).write(auditUnreachable, true);
  return true;
}

/** One such event a day is enough. */
async function auditUnreachable(tx: EndingsTx): Promise<void> {
  const action = "endings.unreachable";
  const earlier = await lastEvent(tx, action);
  if (!earlier || earlier.at <= await bestTime(tx) - DAY) await auditOwnEvent(tx, { action });
}
