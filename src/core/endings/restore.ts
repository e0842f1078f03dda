/** The one transaction after which a restored database may answer again. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { inPages } from "../../platform/page.ts";
import { formatOptional } from "../../platform/time.ts";
import { finishWhile } from "../import/unfinished.ts";
import type { Copies } from "../keys/key.ts";
import { lastEvent } from "../ledger/audit.ts";
import {
  type Audit,
  type AuditEvent,
  type Caller,
  type Done,
  end,
  type Store,
} from "../ledger/mutation.ts";
import { requireBindingsRevoked } from "./bindings.ts";
import {
  type EndingsFolder,
  type Entry,
  lastOfEach,
  nameOf,
  pagesAfter,
  type Period,
  positionOf,
} from "./entry.ts";
import { gapRefusal, unknownPeriods } from "./gaps.ts";
import { type Holder, newTokenLine } from "./holder.ts";
import { comparePeppers, type PepperMismatch, reactivate } from "./peppers.ts";
import { replay, type ReplayTx } from "./replay.ts";

export interface RestoreHome extends Copies {
  store: Store<ReplayTx>;
  endings: EndingsFolder;
}

export interface RestoreRequest {
  withoutKeys: boolean;
  acceptGap: boolean;
  /** The digest of the backup, unless the database is restored in place. */
  backup?: string;
  /** Whether the backup is from before there were journals. */
  fromFormat1?: boolean;
}

export interface Restored extends PepperMismatch {
  /** The time of the last change that the database knew. */
  asOf: string | null;
  /** How many entries of the journal it lacked. */
  replayed: number;
  needNewToken: (Holder & { fix: string })[];
  unknownPeriods: Period[];
  /** The time of the journal's last entry, if no note was there to show that none came after it. */
  unconfirmedAfter: string | null;
  /** Whether the home is from format 1 and never had one, so that nothing could be replayed. */
  hadNoJournal: boolean;
  /** Whether the home was exported to a cluster, and so stays shut. */
  moved: boolean;
}

const RESTORE = "database.restore";

export async function restore(
  home: RestoreHome,
  caller: Caller,
  request: RestoreRequest,
): Promise<Done<Restored>> {
  const mutation = { caller, operation: RESTORE, request };
  const done = await end(home.store, mutation, async (tx, now, audit) => {
    const result = await bringUpToDate(home, tx, request, now, audit);
    return { result, events: [{ action: RESTORE, detail: { ...result, backup: request.backup } }] };
  });
  // A dump can hold an earlier restore with this mutation ID, and replaying that restores nothing.
  if (done.status === "created") return done;
  const state = await home.store.read((tx) => Promise.resolve(tx.state()));
  if (state === "serving" || state === "moved") return done;
  throw new PeppermillError(
    "mutation_conflict",
    `Mutation ${done.mutationId} was used for an earlier restore.`,
    "Choose a new mutation ID.",
  );
}

async function bringUpToDate(
  home: RestoreHome,
  tx: ReplayTx,
  request: RestoreRequest,
  now: number,
  audit: Audit,
): Promise<Restored> {
  const name = await tx.endings.home() ?? "";
  const journal = home.endings.read(name);
  const anyNote = home.endings.readNote();
  const note = anyNote?.home === name ? anyNote : undefined;
  const lacking = await findLacking(tx, journal?.entries ?? []);
  const asOf = await lastKnownTime(tx);

  // A pepper that was replaced, perhaps for a leak, must not issue again. No role is granted again.
  const replayed: Entry[] = [];
  for (const entry of lacking) {
    if (entry.action === "key.activate" && !await reactivate(home, tx, entry, now)) continue;
    if (entry.action !== "binding.grant") replayed.push(entry);
  }
  const peppers = await comparePeppers(home, tx, request.withoutKeys);

  const hadNoJournal = !!request.fromFormat1 && !journal && !anyNote;
  const evidence = { journal, note, lacking };
  const unknown = hadNoJournal ? [] : await unknownPeriods(tx, evidence, asOf, now);
  if (unknown.length > 0 && !request.acceptGap) throw gapRefusal(home.endings, evidence, unknown);
  await requireBindingsRevoked(tx, lacking);

  await discardHiddenRows(tx);
  const { holders, events } = await replay(tx, replayed, now);
  const moved = isMoved(tx, replayed);

  // The audit log gets every entry, so that it can make the journal anew and lose nothing.
  const lastUsed = Math.max(journal?.entries.at(-1)?.seq ?? 0, note?.seq ?? 0);
  await tx.endings.setState(moved ? "moved" : "serving", lastUsed);
  for (const page of inPages([...replayed.map(eventOf), ...events], 1000)) await audit(page);

  const withFix = async (holder: Holder) => ({ ...holder, fix: await newTokenLine(tx, holder) });
  return {
    asOf: formatOptional(asOf),
    replayed: replayed.length,
    needNewToken: await Array.fromAsync(holders, withFix),
    unknownPeriods: unknown,
    unconfirmedAfter: note ? null : formatOptional(journal?.entries.at(-1)?.at),
    hadNoJournal,
    moved,
    ...peppers,
  };
}

/** The restore from a backup that made this database, if nothing has happened since. */
export function lastRestore(
  store: Store<ReplayTx>,
): Promise<{ backup: unknown; done: Done<Restored> } | undefined> {
  return store.read(async (tx) => {
    const [{ action, mutationId, detail }] = await tx.events.list({ reverse: true, limit: 1 });
    if (action !== RESTORE || !detail?.backup) return undefined;
    const { backup, ...result } = detail;
    return { backup, done: { status: "existing", mutationId, ...result as unknown as Restored } };
  });
}

/** The last entry of each topic, unless the database has that event or a restore's copy of it. */
async function findLacking(tx: ReplayTx, journal: Entry[]): Promise<Entry[]> {
  const own: Entry[] = [];
  for await (const page of pagesAfter(0, tx.endings.after)) own.push(...page);
  const held = new Set(own.map((entry) => nameOf(entry.detail?.origin ?? entry)));
  // What was ended on the older copy itself came last, even if the journal could not take it.
  const rewoundAt = await lastRewind(tx) ?? Infinity;
  return lastOfEach([...journal, ...own.filter(({ seq }) => seq > rewoundAt)])
    .filter((entry) => !held.has(nameOf(entry.detail?.origin ?? entry)));
}

/** A backup that was taken during an import holds rows which would stand in the way of the replay. */
async function discardHiddenRows(tx: ReplayTx): Promise<void> {
  for (const { prefix, state } of await tx.imports.unfinished()) {
    if (state === "committed") continue;
    await tx.imports.decide(prefix, "abandoned");
    await finishWhile(tx, prefix, () => true);
  }
}

async function lastRewind(tx: ReplayTx): Promise<number | undefined> {
  if (tx.state() !== "rewound") return undefined;
  return (await lastEvent(tx, "database.rewind"))!.seq;
}

async function lastKnownTime(tx: ReplayTx): Promise<number> {
  // Events since the rewind was noticed say nothing about the age of the copy.
  const after = await lastRewind(tx);
  return (await tx.events.list({ reverse: true, after, limit: 1 }))[0]?.at ?? 0;
}

/** A backup from before an export must not answer beside the cluster. */
function isMoved(tx: ReplayTx, replayed: Entry[]): boolean {
  if (tx.endings.kind !== "edge") return false;
  const last = replayed.findLast(({ action }) => action.startsWith("database.move"));
  return last ? last.action === "database.move" : tx.state() === "moved";
}

/** The lookup ID is left out, because more people can read the audit log than the journal. */
function eventOf(entry: Entry): AuditEvent {
  const origin = entry.detail?.origin ?? positionOf(entry);
  return { ...entry, detail: { ...entry.detail, locator: undefined, origin } };
}
