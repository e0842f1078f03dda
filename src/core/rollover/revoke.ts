/**
 * Revoking on request. Whoever has a token may have its replacement too. So the new credential of
 * an open rollover is revoked with it, and one that has already taken its place is reported.
 * @module
 */
import { requireCredential } from "../credentials/credential.ts";
import { requireIdentity } from "../credentials/identities.ts";
import { revoke } from "../credentials/revoke.ts";
import { requireKey } from "../keys/key.ts";
import { type AuditEvent, type Caller, type Done, end, type Store } from "../ledger/mutation.ts";
import {
  isDelivery,
  OPEN_STATES,
  type Outbox,
  requireRollover,
  type Rollover,
  type RolloverTx,
} from "./rollover.ts";
import { advance } from "./steps.ts";

const PAGE = 1000;

/** The most successors that one result names in each of its lists. */
const MOST_NAMED = 100;

export interface RevocationHome {
  store: Store<RolloverTx>;
  /** Without it, the files of aborted rollovers stay until `rollover resume`. */
  destination?: Outbox;
}

export interface Revoked {
  credentialId: string;
  version: number;
  /** A rollover or delivery of this credential that is still open. */
  openRolloverId: string | null;
  /** The new credential of its open rollover, which was revoked with it. */
  revokedSuccessorId: string | null;
  /** The credential that has taken its place, and is not revoked. */
  liveSuccessorId: string | null;
}

export interface RevokedAll {
  /** How many, successors included. */
  revoked: number;
  /** New credentials of open rollovers that were revoked only for being that. */
  revokedSuccessors: string[];
  /** Credentials that have taken the place of one on the pepper, and are not revoked. */
  liveSuccessors: string[];
  /** Whether either list was cut short. */
  moreSuccessors: boolean;
}

export async function revokeCredential(
  { store, destination }: RevocationHome,
  caller: Caller,
  given: { credentialId: string; expectVersion?: number; keepSuccessor?: boolean },
): Promise<Done<Revoked>> {
  const { credentialId, expectVersion, keepSuccessor } = given;
  const request = { ...given, keepSuccessor: keepSuccessor || undefined };
  const mutation = { caller, operation: "credential.revoke", request, pure: true };
  let aborted: string[] = [];
  const done = await end(store, mutation, async (tx, now) => {
    const credential = await requireCredential(tx, credentialId, expectVersion);
    const own = await revoke(tx, [credential], now);
    const openId = await tx.credentials.openRollover(credentialId);
    const open = openId ? [await requireRollover(tx, openId)] : [];
    const replacing = open.filter(({ predecessorId }) => predecessorId === credentialId);
    const ended = await endSuccessors(tx, keepSuccessor ? [] : replacing, now);
    aborted = ended.aborted;
    const [live] = await tx.rollovers.liveSuccessors({ predecessorId: credentialId }, now, 1);
    const result = {
      credentialId,
      version: credential.version + own.length,
      openRolloverId: openId && aborted.length === 0 ? openId : null,
      revokedSuccessorId: ended.revoked[0] ?? null,
      liveSuccessorId: live ?? null,
    };
    return { result, events: [...own, ...ended.events] };
  });
  destination?.drop(aborted);
  return done;
}

/** Revokes all credentials of a subject, or on a pepper, or both, in one transaction. */
export async function revokeAll(
  { store, destination }: RevocationHome,
  caller: Caller,
  given: { subject?: string; key?: string; keepSuccessor?: boolean },
): Promise<Done<RevokedAll>> {
  const { subject, key, keepSuccessor } = given;
  const request = { ...given, keepSuccessor: keepSuccessor || undefined };
  const action = "credential.revoke_all";
  const aborted: string[] = [];
  const done = await end(store, { caller, operation: action, request }, async (tx, now, audit) => {
    if (key) await requireKey(tx, key);
    if (subject) await requireIdentity(tx, subject);
    let revoked = 0;
    let after: string | undefined;
    while (true) {
      const page = await tx.credentials.list({ subject, key, liveAt: -1, after, limit: PAGE });
      if (page.length === 0) break;
      await audit(await revoke(tx, page, now));
      revoked += page.length;
      after = page.at(-1)!.credentialId;
    }

    const whose = { subject, predecessorKeyId: key };
    const successors: string[] = [];
    for await (const page of keepSuccessor ? [] : openRollovers(tx, whose)) {
      const ended = await endSuccessors(tx, page, now);
      await audit(ended.events);
      successors.push(...ended.revoked);
      aborted.push(...ended.aborted);
    }
    revoked += successors.length;

    // A successor has its predecessor's subject, so only revoking by pepper can leave one live.
    const live = key ? await tx.rollovers.liveSuccessors(whose, now, MOST_NAMED + 1) : [];
    const result = {
      revoked,
      revokedSuccessors: successors.slice(0, MOST_NAMED),
      liveSuccessors: live.slice(0, MOST_NAMED),
      moreSuccessors: Math.max(successors.length, live.length) > MOST_NAMED,
    };
    const summary = { action, subject, keyId: key, detail: { revoked } };
    return { result, events: revoked + aborted.length > 0 ? [summary] : [] };
  });
  destination?.drop(aborted);
  return done;
}

async function* openRollovers(
  tx: RolloverTx,
  whose: { subject?: string; predecessorKeyId?: string },
): AsyncGenerator<Rollover[]> {
  let after: string | undefined;
  while (true) {
    const page = await tx.rollovers.list({ ...whose, states: OPEN_STATES, after, limit: PAGE });
    if (page.length === 0) return;
    yield page;
    after = page.at(-1)!.rolloverId;
  }
}

/** Revokes their new credentials. A delivery stays open, because only `peppermill-deliver` can reach its stage. */
async function endSuccessors(
  tx: RolloverTx,
  rollovers: Rollover[],
  now: number,
): Promise<{ events: AuditEvent[]; revoked: string[]; aborted: string[] }> {
  const ids = rollovers.map(({ credentialId }) => credentialId);
  const events = ids.length > 0 ? await revoke(tx, await tx.credentials.get(ids), now) : [];
  const revoked = events.map(({ credentialId }) => credentialId!);
  const inOutbox = rollovers.filter((rollover) => !isDelivery(rollover));
  for (const rollover of inOutbox) events.push(...await advance(tx, rollover, "aborted", now));
  return { events, revoked, aborted: inOutbox.map(({ rolloverId }) => rolloverId) };
}
