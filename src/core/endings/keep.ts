/** Keeping the journal in step with the database, and noticing a database that is behind it. @module */
import { explain, type PeppermillError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { DAY } from "../../platform/time.ts";
import { lastEvent } from "../ledger/audit.ts";
import { provenTime } from "../ledger/clock.ts";
import { notServing } from "../ledger/home_state.ts";
import { auditAs, type AuditEvent, bestTime, type Store } from "../ledger/mutation.ts";
import {
  type EndingsFolder,
  type EndingsTx,
  type Entry,
  lastOfEach,
  type OpenJournal,
  pagesAfter,
  type Position,
  positionOf,
} from "./entry.ts";

/** A journal that is written anew drops what is both older than this, and not among so many. */
const [LONGEST_KEPT, FEWEST_KEPT] = [400 * DAY, 10_000];

export interface Keeper {
  folder: EndingsFolder;
  /** Learns, after each attempt, what the caller must be told. Undefined if all is well. */
  onOutcome(warning: string | undefined): void;
}

export interface JournaledStore<Tx> extends Store<Tx> {
  /** Brings the journal up to date, as each write does. */
  catchUp(options?: { anew?: boolean }): Promise<void>;
  /** The same, but it gives the fault, whether or not anything waits to be written. */
  mend(options: { anew?: boolean }): Promise<PeppermillError | undefined>;
}

/** The same store, whose every write is followed into the journal before it is reported. */
export function withJournal<Tx extends EndingsTx>(
  store: Store<Tx>,
  keeper: Keeper,
): JournaledStore<Tx> {
  const { folder } = keeper;
  /** The last audit event before this process's first transaction. */
  let start: Promise<number> | undefined;

  /** An ending reads only the note here, so that it commits whatever the backup device does. */
  async function begin(through: Store<Tx>, forEndings: boolean): Promise<number> {
    const [home, head] = await through.read(async (tx) =>
      [await tx.endings.home(), await tx.endings.head()] as const
    );
    const note = folder.readNote();
    await compare(through, note?.home === home ? note : undefined).catch((error) => {
      if (!forEndings) throw error;
    });
    if (!forEndings) await followEarlier(through);
    return head;
  }

  async function mend(through: Store<Tx>, anew = false): Promise<PeppermillError | undefined> {
    const home = await through.read((tx) => tx.endings.home());
    return home ? follow(through, folder, home, anew).then(() => undefined, explain) : undefined;
  }

  /** It never throws, because the change has been committed. */
  async function catchUp(through: Store<Tx>, anew = false): Promise<void> {
    try {
      const fault = await mend(through, anew);
      const behind = fault && await leaveWord(through, folder, await start ?? 0);
      keeper.onOutcome(behind ? unkept(fault) : undefined);
    } catch (error) {
      keeper.onOutcome(unkept(explain(error)));
    }
  }

  function view(through: Store<Tx>, forEndings: boolean): Store<Tx> {
    const prepare = () =>
      start ??= begin(through, forEndings).catch((error) => {
        start = undefined;
        throw error;
      });
    return {
      read: (work) => prepare().then(() => through.read(work)),
      async write(work, pure) {
        await prepare();
        const result = await through.write(work, pure);
        // A crash here leaves the journal behind, and the next command catches up.
        await catchUp(through);
        return result;
      },
    };
  }

  /** Writes what an earlier command could not. A home that this release never changed is left so. */
  async function followEarlier(through: Store<Tx>): Promise<void> {
    const [state, format] = await through.read((tx) =>
      Promise.resolve([tx.state(), tx.endings.format] as const)
    );
    if (state === "moved") keeper.onOutcome(notServing(state).message);
    else if (format > 1) await mend(through);
  }

  const strict = view(store, false);
  return {
    ...strict,
    lastFinalEvent: store.lastFinalEvent,
    lenient: view(store.lenient ?? store, true),
    catchUp: ({ anew } = {}) => catchUp(store, anew),
    mend: ({ anew }) => mend(store, anew),
  };
}

async function follow<Tx extends EndingsTx>(
  store: Store<Tx>,
  folder: EndingsFolder,
  home: string,
  anew: boolean,
): Promise<void> {
  using journal = await folder.open(home);
  await compare(store, journal.tail);
  const [last, state] = await store.read(async (tx) =>
    [await tx.endings.last(), tx.state()] as const
  );
  const note = folder.readNote();
  if (!last || (!anew && note?.kept && note.seq === last.seq && journal.tail?.seq === last.seq)) {
    return;
  }

  const through = await store.lastFinalEvent?.() ?? Infinity;
  // An older copy lacks entries, which writing the journal anew would lose.
  const whole = state === "serving" || state === "moved";
  if (
    journal.tail && !(whole && (anew || journal.overgrown || last.action === "database.restore"))
  ) {
    for await (const page of settledAfter(store, journal.tail.seq, through)) journal.append(page);
    journal.sync();
  } else if (whole) await rewrite(store, journal, through);
  else throw notServing("rewound");
  if (journal.tail) await folder.writeNote({ home, ...positionOf(journal.tail), kept: true });
}

function settledAfter(
  store: Store<EndingsTx>,
  seq: number,
  through: number,
): AsyncGenerator<Entry[]> {
  return pagesAfter(
    seq,
    async (seq, limit) =>
      (await store.read((tx) => tx.endings.after(seq, limit))).filter((entry) =>
        entry.seq <= through
      ),
  );
}

async function rewrite(
  store: Store<EndingsTx>,
  journal: OpenJournal,
  through: number,
): Promise<void> {
  let entries: Entry[] = [];
  let distinct = 0;
  for await (const page of settledAfter(store, 0, through)) {
    entries.push(...page);
    if (entries.length > 2 * distinct) distinct = (entries = lastOfEach(entries)).length;
  }
  entries = lastOfEach(entries);
  const oldest = provenTime(await store.read((tx) => tx.clock())) - LONGEST_KEPT;
  const from = entries.findIndex(({ at }, i) => at >= oldest || entries.length - i <= FEWEST_KEPT);
  journal.rewrite(entries.slice(from), entries[from - 1]);
}

/** Marks the database as rewound if it is a restored dump, or lacks an event that was once committed. */
async function compare(store: Store<EndingsTx>, known: Position | undefined): Promise<void> {
  async function isBehind(tx: EndingsTx): Promise<boolean> {
    if (tx.state() !== "serving") return tx.state() === "copied";
    if (!known || await tx.endings.holds(known)) return false;
    const restore = await lastEvent(tx, "database.restore");
    return !restore || restore.seq <= known.seq;
  }
  if (!await store.read(isBehind)) return;
  await (store.lenient ?? store).write(async (tx) => {
    if (!await isBehind(tx)) return;
    await tx.endings.setState("rewound", known?.seq ?? 0);
    await record(tx, { action: "database.rewind", detail: { lacks: known && positionOf(known) } });
  });
}

/** Leaves word that the journal is behind, for a restore to find, if it is. */
async function leaveWord(
  store: Store<EndingsTx>,
  folder: EndingsFolder,
  start: number,
): Promise<boolean> {
  const [home, last] = await store.read(async (tx) =>
    [(await tx.endings.home())!, await tx.endings.last()] as const
  );
  const note = folder.readNote();
  const keptThrough = note?.home !== home ? start : note.kept ? note.seq : 0;
  if (!last || last.seq <= keptThrough) return false;
  // A job that can reach neither folder leaves its word in the database, and so in later dumps.
  const noted = await folder.writeNote({ home, ...positionOf(last), kept: false });
  if (!noted && home.startsWith("cluster")) {
    await (store.lenient ?? store).write(async (tx) => {
      const action = "endings.unreachable";
      const earlier = await lastEvent(tx, action);
      if (!earlier || earlier.at <= await bestTime(tx) - DAY) await record(tx, { action });
    }, true);
  }
  return true;
}

function unkept({ message, hint }: PeppermillError): string {
  return "The database is up to date, and the journal of endings is not, so a restore could undo " +
    `the last changes. ${message} ${hint ?? ""} The next command that can will catch up.`;
}

async function record(tx: EndingsTx, event: AuditEvent): Promise<void> {
  await auditAs(tx, { actor: "peppermill" }, await bestTime(tx), newId())([event]);
}
