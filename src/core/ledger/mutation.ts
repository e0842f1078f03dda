/**
 * The mutation: every change is decided, recorded and audited in one transaction,
 * and can be replayed by its ID.
 * @module
 */
import { PeppermillError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { type Clock, clockFault, EARLIEST, provenTime, timeOf } from "./clock.ts";
import type { HomeState } from "./home_state.ts";

export interface Store<Tx> {
  /** Runs `work` on one snapshot. */
  read<T>(work: (tx: Tx) => Promise<T>): Promise<T>;
  /**
   * Runs `work` alone, and returns once its writes are durable. A throw undoes them. `pure` work
   * changes nothing outside the store: it may run beside others, as if alone, and more than once.
   */
  write<T>(work: (tx: Tx) => Promise<T>, pure?: boolean): Promise<T>;
  /** The same database, for endings. No check of modes, roles or history stands in their way. */
  lenient?: Store<Tx>;
  /** Where writers run side by side: the number of an event up to which all have been committed. */
  lastFinalEvent?(): Promise<number>;
}

/** For the second argument of `Store.write`. */
export const PURE = true;

export interface AuditEvent {
  action: string;
  subject?: string;
  credentialId?: string;
  keyId?: string;
  detail?: Record<string, unknown>;
}

/** When, by whom and under which mutation an event happened. */
export interface Stamp extends Omit<Caller, "mutation"> {
  at: number;
  mutationId: string;
}

/** A mutation as stored. `request` and `result` are JSON, and hold no secret. */
export interface Recorded {
  mutationId: string;
  request: string;
  result: string;
}

/** The part of a transaction that every mutation needs. */
export interface Ledger {
  clock(): Promise<Clock>;
  /** Whether the database answered for its credentials when the transaction began. */
  state(): HomeState;
  mutations: {
    find(ids: string[]): Promise<Recorded[]>;
    append(mutations: Recorded[]): Promise<void>;
  };
  audit: { append(events: (AuditEvent & Stamp)[]): Promise<void> };
}

export interface Caller {
  actor: string;
  /** For a system that calls on somebody's behalf: its own names for the login and the request. */
  authenticationId?: string;
  requestId?: string;
  /** The mutation ID. One is generated if absent. */
  mutation?: string;
}

export interface Mutation<Request> {
  caller: Caller;
  operation: string;
  /** What the caller controls. A replay must match it exactly. */
  request: Request;
  /** See `Store.write`. */
  pure?: boolean;
}

/** What was decided. With no events, nothing had to change. */
export interface Outcome<Result> {
  result: Result;
  events: AuditEvent[];
}

export type Done<Result> = Result & {
  status: "created" | "existing";
  mutationId: string;
  /** Set for a caller if the change was made and the journal of endings could not be written. */
  warning?: string;
};

/** The time to date a change with. Refuses a suspect clock. */
export async function trustedTime(tx: Ledger): Promise<number> {
  const clock = await tx.clock();
  const fault = clockFault(clock);
  if (fault) throw fault;
  return timeOf(clock);
}

/** The time for a change that must not wait for the clock, such as a revocation. */
export async function bestTime(tx: Pick<Ledger, "clock">): Promise<number> {
  const clock = await tx.clock();
  if (!clockFault(clock)) return timeOf(clock);
  return clock.lastEventAt === null ? EARLIEST : Math.max(clock.lastEventAt, provenTime(clock));
}

export async function isReplay(tx: Ledger, { mutation }: Caller): Promise<boolean> {
  return !!mutation && (await tx.mutations.find([mutation])).length > 0;
}

/** A caller for one step of a larger mutation. The slash keeps it apart from users' own IDs. */
export function step(caller: Caller, name: string | number): Caller {
  return { ...caller, mutation: caller.mutation && `${caller.mutation}/${name}` };
}

/** Appends events at once, for a mutation that has too many to hold until its end. */
export type Audit = (events: AuditEvent[]) => Promise<void>;

export function auditAs(tx: Ledger, caller: Caller, at: number, mutationId: string): Audit {
  return (events) => tx.audit.append(events.map((event) => stamped(event, caller, at, mutationId)));
}

/** Runs one mutation in a transaction of its own. `decide` is not called for a replay. */
export function mutate<Tx extends Ledger, Result extends object>(
  store: Store<Tx>,
  mutation: Mutation<object>,
  decide: (tx: Tx, now: number, audit: Audit) => Promise<Outcome<Result>>,
  time: (tx: Tx) => Promise<number> = trustedTime,
): Promise<Done<Result>> {
  return store.write(async (tx) => {
    const [done] = await applyAll(tx, [mutation], async (_, at, [mutationId]) => {
      return [await decide(tx, at, auditAs(tx, mutation.caller, at, mutationId))];
    }, time);
    return done;
  }, mutation.pure);
}

/** As `mutate`, for a change that only takes access away, and so waits for no clock and no check. */
export function end<Tx extends Ledger, Result extends object>(
  store: Store<Tx>,
  mutation: Mutation<object>,
  decide: (tx: Tx, now: number, audit: Audit) => Promise<Outcome<Result>>,
): Promise<Done<Result>> {
  return mutate(store.lenient ?? store, mutation, decide, bestTime);
}

/** Applies mutations inside `tx`. `decide` gets the requests that are no replays, in order. */
export async function applyAll<Tx extends Ledger, Request extends object, Result extends object>(
  tx: Tx,
  mutations: Mutation<Request>[],
  decide: (requests: Request[], now: number, ids: string[]) => Promise<Outcome<Result>[]>,
  time: (tx: Tx) => Promise<number> = trustedTime,
): Promise<Done<Result>[]> {
  const ids = mutations.flatMap(({ caller }) => caller.mutation ?? []);
  if (new Set(ids).size < ids.length) {
    throw new PeppermillError("mutation_conflict", "One mutation ID is given twice.");
  }
  const earlier = new Map((await tx.mutations.find(ids)).map((found) => [found.mutationId, found]));
  const replays = mutations.map((mutation) => {
    const recorded = earlier.get(mutation.caller.mutation!);
    return recorded && replay<Result>(mutation, recorded);
  });
  const fresh = mutations.filter((_, i) => !replays[i]);
  if (fresh.length === 0) return replays as Done<Result>[];

  const at = await time(tx);
  const freshIds = fresh.map(({ caller }) => caller.mutation ?? newId());
  const outcomes = await decide(fresh.map(({ request }) => request), at, freshIds);
  const records: Recorded[] = [];
  const audit: (AuditEvent & Stamp)[] = [];
  const decided = fresh.map((mutation, i): Done<Result> => {
    const { result, events } = outcomes[i];
    const mutationId = freshIds[i];
    // A caller's own ID is recorded even if nothing changed, or its replay could act later.
    if (events.length > 0 || mutation.caller.mutation) {
      records.push({ mutationId, request: describe(mutation), result: JSON.stringify(result) });
    }
    for (const event of events) audit.push(stamped(event, mutation.caller, at, mutationId));
    return { status: events.length > 0 ? "created" : "existing", mutationId, ...result };
  }).values();
  await tx.mutations.append(records);
  await tx.audit.append(audit);
  // The results go back into the order of `mutations`.
  return replays.map((replayed) => replayed ?? decided.next().value!);
}

/** The fields are copied one by one, because spreading such varied objects costs more than the insert. */
function stamped(
  { action, subject, credentialId, keyId, detail }: AuditEvent,
  { actor, authenticationId, requestId }: Caller,
  at: number,
  mutationId: string,
): AuditEvent & Stamp {
  return {
    at,
    actor,
    authenticationId,
    requestId,
    mutationId,
    action,
    subject,
    credentialId,
    keyId,
    detail,
  };
}

function describe({ caller, operation, request }: Mutation<object>): string {
  const { actor, authenticationId, requestId } = caller;
  return JSON.stringify({ operation, actor, authenticationId, requestId, ...request });
}

function replay<Result>(mutation: Mutation<object>, recorded: Recorded): Done<Result> {
  const was = JSON.parse(recorded.request);
  const is = JSON.parse(describe(mutation));
  const changed = Object.keys({ ...was, ...is })
    .find((field) => JSON.stringify(was[field]) !== JSON.stringify(is[field]));
  if (changed) {
    throw new PeppermillError(
      "mutation_conflict",
      `Mutation ${recorded.mutationId} was already used, and \`${changed}\` differs.`,
      "Repeat the first command exactly, or choose a new mutation ID.",
    );
  }
  return { status: "existing", mutationId: recorded.mutationId, ...JSON.parse(recorded.result) };
}
