/** Bringing a restored database up to the journal. It ends tokens, and never makes one work. @module */
import { allPages, inPages } from "../../platform/page.ts";
import { type Credential, NO_TOKEN, type Version } from "../credentials/credential.ts";
import { revoke } from "../credentials/revoke.ts";
import type { ImportTx } from "../import/ports.ts";
import { findKey } from "../keys/key.ts";
import type { AuditEvent } from "../ledger/mutation.ts";
import { OPEN_STATES, type RolloverTx } from "../rollover/rollover.ts";
import { advance, stepsTo } from "../rollover/steps.ts";
import type { Action, EndingsTx, Entry } from "./entry.ts";
import type { Holder } from "./holder.ts";

export type ReplayTx = EndingsTx & RolloverTx & ImportTx;

const PAGE = 1000;

const STEPS = {
  "rollover.publish": "published",
  "rollover.acknowledge": "acknowledged",
  "rollover.observe": "acknowledged",
  "rollover.recall": "recalled",
  "rollover.complete": "completed",
  "rollover.abort": "aborted",
} as const;

/** An entry, with the fields that its action always has. */
type EntryOf<A extends Action> =
  & Entry
  & (A extends "credential.revoke_all" ? unknown : { subject: string })
  & (A extends "credential.revoke_all" | `identity.${string}` ? unknown : { credentialId: string });

interface Job {
  tx: ReplayTx;
  now: number;
  /** The pepper that new rows name. */
  keyId: string;
  /** The entries of these actions. */
  of<A extends Action>(...actions: A[]): EntryOf<A>[];
}

/** Returns the holders who need a new token, and the events of what it revoked beyond the entries. */
export async function replay(
  tx: ReplayTx,
  entries: Entry[],
  now: number,
): Promise<{ holders: Holder[]; events: AuditEvent[] }> {
  const of = <A extends Action>(...actions: A[]) =>
    entries.filter(({ action }) => actions.includes(action as A)) as EntryOf<A>[];
  const key = await findKey(tx, "active") ?? (await tx.keys.list(true)).at(0);
  // A dump from before the first pepper holds no credential, and can take none.
  if (!key) return { holders: [], events: [] };
  const job = { tx, now, keyId: key.keyId, of };
  await replayIdentities(job);
  const events = [...await replayRevocations(job), ...await replayBulkRevocations(job)];
  await replaySteps(job);
  const holders = [...await replayStarts(job), ...await replayRotations(job)];
  const distinct = new Map(holders.map((one) => [`${one.credentialId} ${one.subject}`, one]));
  return { holders: [...distinct.values()], events };
}

async function replayIdentities({ tx, now, of }: Job): Promise<void> {
  for (const [action, status] of [["disable", "disabled"], ["enable", "active"]] as const) {
    for (const page of inPages(of(`identity.${action}`), PAGE)) {
      const subjects = page.map(({ subject }) => subject);
      await register(tx, subjects, now);
      await tx.identities.change(subjects, status, now);
    }
  }
}

async function replayRevocations(job: Job): Promise<AuditEvent[]> {
  const { tx, now } = job;
  const events: AuditEvent[] = [];
  for (const page of inPages(job.of("credential.revoke"), PAGE)) {
    // Two histories can each have imported one token, under credential IDs of their own.
    const lookupIds = page.flatMap(({ detail }) => detail?.locator ?? []);
    const imported = await tx.imports.findByLookupId(lookupIds);
    const known = await tx.credentials.get([...page, ...imported].map((one) => one.credentialId));
    const named = new Set<string | undefined>(page.map(({ credentialId }) => credentialId));
    events.push(...(await revoke(tx, known, now)).filter((one) => !named.has(one.credentialId)));

    // An imported token that the database never saw gets a revoked row, or an import would revive it.
    const knownIds = new Set(known.map(({ credentialId }) => credentialId));
    const knownLookupIds = new Set<string | undefined>(imported.map(({ lookupId }) => lookupId));
    const unseen = page.filter(({ credentialId, detail }) =>
      detail?.scheme && !knownIds.has(credentialId) && !knownLookupIds.has(detail.locator)
    );
    await addRows(job, unseen.map((entry) => revokedRow(job, entry)));
    await tx.imports.addLookupIds(
      unseen.flatMap(({ credentialId, detail }) =>
        detail?.locator ? { lookupId: detail.locator, credentialId } : []
      ),
    );
  }
  return events;
}

/** A bulk revocation runs again, because this backup may hold credentials that it never saw. */
async function replayBulkRevocations({ tx, now, of }: Job): Promise<AuditEvent[]> {
  const events: AuditEvent[] = [];
  for (const { subject, keyId: key } of of("credential.revoke_all")) {
    const list = (last: Credential | undefined, limit: number) =>
      tx.credentials.list({ subject, key, liveAt: -1, after: last?.credentialId, limit });
    for await (const page of allPages(PAGE, list)) events.push(...await revoke(tx, page, now));
  }
  return events;
}

/** Advances each rollover that went on after the backup, which would otherwise look interrupted. */
async function replaySteps({ tx, now, of }: Job): Promise<void> {
  const rank = (state: string) => [...OPEN_STATES, state].indexOf(state);
  for (const { action, detail } of of(...Object.keys(STEPS) as Action[])) {
    const rollover = await tx.rollovers.get(detail!.rolloverId!);
    const state = STEPS[action as keyof typeof STEPS];
    if (!rollover || rank(rollover.state) >= rank(state)) continue;
    for (const step of stepsTo(rollover, state)) await advance(tx, rollover, step, now);
  }
}

/**
 * A credential that a rollover made after the backup is lost. Where its predecessor has ended, it is
 * made again with the same grant and no token, so that one rotation brings its holder back.
 */
async function replayStarts(job: Job): Promise<Holder[]> {
  const { tx, of } = job;
  const get = async (id?: string) => id ? (await tx.credentials.get([id]))[0] : undefined;
  const ended = new Set(of("credential.revoke").map(({ credentialId }) => credentialId));
  /** For each lost credential, the one in the database that it descends from. */
  const ancestors = new Map<string | undefined, Credential | undefined>();
  const holders: Holder[] = [];
  for (const entry of of("rollover.start")) {
    const { subject, credentialId } = entry;
    if (await get(credentialId)) continue;
    const { predecessorId } = entry.detail!;
    const ancestor = ancestors.has(predecessorId)
      ? ancestors.get(predecessorId)
      : await get(predecessorId);
    ancestors.set(credentialId, ancestor);
    const isCurrent = !ended.has(credentialId);
    if (isCurrent && ancestor?.state === "revoked") {
      const row = { ...withoutToken(job, ancestor), credentialId, version: 1 };
      await addRows(job, [{ ...row, state: "active", scheme: "native", keyId: job.keyId }]);
      holders.push({ subject, credentialId });
      continue;
    }
    if (isCurrent) holders.push({ subject, credentialId: ancestor?.credentialId ?? null });
    // The Worker still has the lost token, and a delivery replaces only one that it knows has ended.
    if (subject.startsWith("worker:")) await addRows(job, [revokedRow(job, entry)]);
  }
  return holders;
}

/** The old token is in the backup and the new one is not, so the credential is left with neither. */
async function replayRotations(job: Job): Promise<Holder[]> {
  const holders: Holder[] = [];
  for (const page of inPages(job.of("credential.rotate"), PAGE)) {
    const found = await job.tx.credentials.get(page.map(({ credentialId }) => credentialId));
    const known = new Map(found.map((credential) => [credential.credentialId, credential]));
    const stale = found.filter(({ state, digest }) => state === "active" && digest !== NO_TOKEN);
    await job.tx.credentials.append(stale.map((credential) => withoutToken(job, credential)));
    for (const { subject, credentialId } of page) {
      const credential = known.get(credentialId);
      if (credential?.state === "revoked") continue;
      holders.push({ subject, credentialId: credential?.credentialId ?? null });
    }
  }
  return holders;
}

function withoutToken({ keyId, now }: Job, credential: Credential): Version {
  return {
    ...credential,
    version: credential.version + 1,
    keyId: credential.scheme === "qinglong" ? credential.keyId : keyId,
    digest: NO_TOKEN,
    createdAt: now,
  };
}

function revokedRow({ keyId, now }: Job, entry: EntryOf<"credential.revoke">): Version {
  return {
    credentialId: entry.credentialId,
    version: 1,
    state: "revoked",
    scheme: entry.detail?.scheme ?? "native",
    subject: entry.subject,
    keyId,
    digest: NO_TOKEN,
    scopes: [],
    name: null,
    rate: null,
    notBefore: 0,
    expiresAt: now,
    createdAt: now,
  };
}

async function addRows({ tx, now }: Job, rows: Version[]): Promise<void> {
  await register(tx, rows.map(({ subject }) => subject), now);
  await tx.credentials.append(rows);
}

async function register(tx: ReplayTx, subjects: string[], now: number): Promise<void> {
  const unknown = new Set(subjects);
  for (const { subject } of await tx.identities.get([...unknown])) unknown.delete(subject);
  await tx.identities.add([...unknown], now);
}
