/** Finishing a rollover to the outbox: acknowledge → revoke the old credential; or abort. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { fillPage, type Page } from "../../platform/page.ts";
import type { KeyReader } from "../keys/key.ts";
import {
  type AuditEvent,
  type Caller,
  type Done,
  end,
  mutate,
  type Outcome,
  step,
  trustedTime,
} from "../ledger/mutation.ts";
import { pairOf, requireFallback, requireReplacement } from "./pair.ts";
import { reconcile } from "./reconcile.ts";
import {
  fingerprintOf,
  inTransit,
  isDelivery,
  isDue,
  OUTBOX,
  requireRollover,
  type Rollover,
  type RolloverHome,
  type RolloverTx,
} from "./rollover.ts";
import { advance, giveUp, keepNew, stepsTo } from "./steps.ts";
import { describe, type RolloverView } from "./view.ts";

/** Records that the holder has the token, then deletes the plaintext. */
export async function acknowledge(
  home: RolloverHome,
  caller: Caller,
  rolloverId: string,
  digest: string,
): Promise<Done<RolloverView>> {
  const request = { rolloverId, fingerprint: fingerprintOf(digest) };
  const mutation = { caller, operation: "rollover.acknowledge", request, pure: true };
  const done = await mutate(home.store, mutation, async (tx, now) => {
    const rollover = await requireInOutbox(tx, rolloverId);
    if (request.fingerprint !== rollover.fingerprint) {
      throw new PeppermillError(
        "proof_mismatch",
        `That is not the token, or the digest, of rollover ${rolloverId}.`,
        "Present the new token, not the old one.",
      );
    }
    if (rollover.state === "aborted") throw wrongState(rollover, "Start a new one.");
    const events: AuditEvent[] = [];
    for (const step of inTransit(rollover) ? stepsTo(rollover, "acknowledged") : []) {
      events.push(...await advance(tx, rollover, step, now));
    }
    return outcome(tx, home, rolloverId, events);
  });
  // A crash here leaves plaintext, which a replay or `resume` deletes.
  await reconcile(home, caller, rolloverId);
  return done;
}

/** Revokes the old credential, provided that the holder has a token that works in its place. */
export async function complete(
  home: RolloverHome,
  caller: Caller,
  rolloverId: string,
): Promise<Done<RolloverView>> {
  const mutation = { caller, operation: "rollover.complete", request: { rolloverId }, pure: true };
  const done = await mutate(home.store, mutation, async (tx, now) => {
    const rollover = await requireInOutbox(tx, rolloverId);
    return outcome(tx, home, rolloverId, await completion(tx, home.keyring, rollover, now));
  });
  await reconcile(home, caller, rolloverId);
  return done;
}

/** The rule of `complete`, which a delivery follows too. */
export async function completion(
  tx: RolloverTx,
  keyring: KeyReader,
  rollover: Rollover,
  now: number,
): Promise<AuditEvent[]> {
  if (rollover.state === "completed") return [];
  if (inTransit(rollover)) {
    throw wrongState(rollover, `Run \`peppermill rollover ack ${rollover.rolloverId}\` first.`);
  }
  if (rollover.state !== "acknowledged") throw wrongState(rollover, "Start a new one.");
  const pair = await pairOf(tx, keyring, rollover);
  requireReplacement(pair);
  return keepNew(tx, pair, now);
}

/** Completes a page of the acknowledged rollovers whose overlap has ended. */
export function completeDue(
  home: RolloverHome,
  caller: Caller,
  limit: number,
): Promise<Page<Done<RolloverView>> & { more: boolean }> {
  return fillPage(
    limit,
    (after, limit) => home.store.read((tx) => listDue(tx, after, limit)),
    (id) => complete(home, step(caller, id), id),
  );
}

/** The store goes by the clock alone, so `isDue` drops those whose overlap the clock jumped over. */
async function listDue(tx: RolloverTx, from: string | undefined, limit: number): Promise<string[]> {
  const [clock, dueAt] = [await tx.clock(), await trustedTime(tx)];
  const filter = { states: ["acknowledged"], destination: OUTBOX, dueAt, limit } as const;
  const due: string[] = [];
  for (let after = from; due.length < limit;) {
    const page = await tx.rollovers.list({ ...filter, after });
    due.push(...page.filter((one) => isDue(one, clock)).map(({ rolloverId }) => rolloverId));
    if (page.length < limit) break;
    after = page[limit - 1].rolloverId;
  }
  return due.slice(0, limit);
}

/** Revokes the new credential, and leaves the old one as it is. */
export async function abort(
  home: RolloverHome,
  caller: Caller,
  rolloverId: string,
): Promise<Done<RolloverView>> {
  const mutation = { caller, operation: "rollover.abort", request: { rolloverId }, pure: true };
  const done = await end(home.store, mutation, async (tx, now) => {
    const rollover = await requireInOutbox(tx, rolloverId);
    if (rollover.state === "aborted") return outcome(tx, home, rolloverId, []);
    if (rollover.state === "completed") {
      throw wrongState(rollover, `Use \`peppermill credential revoke ${rollover.credentialId}\`.`);
    }
    const instead = inTransit(rollover)
      ? `Bring the new token to its holder, then run \`peppermill rollover ack ${rolloverId}\`.`
      : `Run \`peppermill rollover complete ${rolloverId}\`.`;
    requireFallback(await pairOf(tx, home.keyring, rollover), instead);
    return outcome(tx, home, rolloverId, await giveUp(tx, rollover, now));
  });
  // A crash here leaves the file of a revoked token, which a replay or `resume` deletes.
  home.destination.drop([rolloverId]);
  return done;
}

async function requireInOutbox(tx: RolloverTx, rolloverId: string): Promise<Rollover> {
  const rollover = await requireRollover(tx, rolloverId);
  if (!isDelivery(rollover)) return rollover;
  throw new PeppermillError(
    "wrong_state",
    `${rolloverId} is a Worker's delivery, through ${rollover.destination}.`,
    "Use `peppermill-deliver` where it was started.",
  );
}

/** The result of each mutation here is the rollover as it is afterwards. */
async function outcome(
  tx: RolloverTx,
  { destination }: RolloverHome,
  rolloverId: string,
  events: AuditEvent[],
): Promise<Outcome<RolloverView>> {
  return { result: describe(await requireRollover(tx, rolloverId), destination), events };
}

function wrongState(rollover: Rollover, hint: string): PeppermillError {
  const state = inTransit(rollover) ? "not acknowledged" : rollover.state;
  return new PeppermillError("wrong_state", `Rollover ${rollover.rolloverId} is ${state}.`, hint);
}
