/** The second half of a handover: acknowledge → revoke the predecessor; or abort. @module */
import { PeppermillError } from "../core/errors.ts";
import {
  type AuditEvent,
  bestTime,
  type Caller,
  type Done,
  mutate,
  step,
  trustedTime,
} from "../core/mutation.ts";
import { fillPage, type Page } from "../core/page.ts";
import { type Credential, isLive, requireCredential, standing } from "../credentials/credential.ts";
import { revoke } from "../credentials/revoke.ts";
import { type KeyReader, requireKey } from "../keys/key.ts";
import { readMaterial } from "../keys/pepper.ts";
import {
  abortLine,
  fingerprintOf,
  type Handover,
  type HandoverHome,
  type HandoverTx,
  inTransit,
  requireCourier,
  requireHandover,
} from "./handover.ts";
import { advance, settle, withdraw } from "./settle.ts";
import { describe, type Rollover } from "./view.ts";

/** Records that the holder has the token, then deletes the plaintext. */
export function acknowledge(
  home: HandoverHome,
  caller: Caller,
  rolloverId: string,
  digest: string,
): Promise<Done<Rollover>> {
  const request = { rolloverId, fingerprint: fingerprintOf(digest) };
  return transition(home, caller, "rollover.acknowledge", request, async (tx, handover, now) => {
    if (request.fingerprint !== handover.fingerprint) {
      throw new PeppermillError(
        "proof_mismatch",
        `That is not the token, or the digest, of rollover ${rolloverId}.`,
        "Present the new token, not the old one.",
      );
    }
    if (handover.state === "aborted") throw wrongState(handover, "Start a new one.");
    if (!inTransit(handover)) return [];
    const events = [await advance(tx, handover, "acknowledged", now)];
    // A first delivery has nothing to revoke.
    if (!handover.predecessorId) events.push(await advance(tx, handover, "completed", now));
    return events;
  });
}

/** Revokes the predecessor, provided that the holder has a token that works in its place. */
export function complete(
  home: HandoverHome,
  caller: Caller,
  rolloverId: string,
): Promise<Done<Rollover>> {
  return transition(
    home,
    caller,
    "rollover.complete",
    { rolloverId },
    (tx, handover, now) => completion(tx, home.keyring, handover, now),
  );
}

/** The last step, with the revocation, and their events. */
export async function completion(
  tx: HandoverTx,
  keyring: KeyReader,
  handover: Handover,
  now: number,
): Promise<AuditEvent[]> {
  const { handoverId, state: step } = handover;
  if (step === "completed") return [];
  if (inTransit(handover)) {
    throw wrongState(handover, `Run \`peppermill rollover ack ${handoverId}\` first.`);
  }
  if (step !== "acknowledged") throw wrongState(handover, "Start a new one.");
  const predecessor = await requireSuperseded(tx, keyring, handover, now);
  return [...await revoke(tx, [predecessor], now), await advance(tx, handover, "completed", now)];
}

/** Gives the predecessor, unless it is the better of the two. */
export async function requireSuperseded(
  tx: HandoverTx,
  keyring: KeyReader,
  handover: Handover,
  now: number,
): Promise<Credential> {
  const predecessor = await requireCredential(tx, handover.predecessorId!);
  if (predecessor.state !== "active") return predecessor;
  const successor = await requireCredential(tx, handover.credentialId);
  // Disabling and not-before hold for both alike, so neither makes the old one the better.
  const state = standing({ ...successor, disabled: false, notBefore: 0 }, now);
  if (state !== "active") {
    throw new PeppermillError(
      "wrong_state",
      `The new credential ${successor.credentialId} is ${state}, so the old one stays.`,
      `Run ${abortLine(handover)}, and start again.`,
    );
  }
  readMaterial(keyring, await requireKey(tx, successor.keyId)).fill(0);
  return predecessor;
}

/** Completes a page of the acknowledged rollovers whose overlap has ended. */
export async function completeDue(
  home: HandoverHome,
  caller: Caller,
  limit: number,
): Promise<Page<Done<Rollover>> & { more: boolean }> {
  const dueAt = await home.store.read(trustedTime);
  const filter = { states: ["acknowledged"], courier: home.courier.name, dueAt } as const;
  return fillPage(
    limit,
    async (after, limit) =>
      (await home.store.read((tx) => tx.handovers.list({ ...filter, after, limit })))
        .map(({ handoverId }) => handoverId),
    (id) => complete(home, step(caller, id), id),
  );
}

/** Revokes the new credential, and leaves the old one as it is. */
export function abort(
  home: HandoverHome,
  caller: Caller,
  rolloverId: string,
): Promise<Done<Rollover>> {
  return transition(home, caller, "rollover.abort", { rolloverId }, async (tx, handover, now) => {
    if (handover.state === "aborted") return [];
    const revokeIt = `\`peppermill credential revoke ${handover.credentialId}\``;
    if (handover.state === "completed") throw wrongState(handover, `Use ${revokeIt}.`);
    if (handover.state === "acknowledged") {
      const predecessor = await requireCredential(tx, handover.predecessorId!);
      if (!isLive(predecessor, now)) {
        throw new PeppermillError(
          "wrong_state",
          `The old credential has ended, so aborting rollover ${rolloverId} would leave none.`,
          `Run \`peppermill rollover complete ${rolloverId}\`; to cut the holder off, ${revokeIt}.`,
        );
      }
    }
    return withdraw(tx, handover, now);
  }, bestTime);
}

async function transition(
  home: HandoverHome,
  caller: Caller,
  operation: string,
  request: { rolloverId: string },
  decide: (tx: HandoverTx, handover: Handover, now: number) => Promise<AuditEvent[]>,
  time = trustedTime,
): Promise<Done<Rollover>> {
  const { rolloverId } = request;
  const mutation = { caller, operation, request, pure: true };
  const done = await mutate(home.store, mutation, async (tx, now) => {
    const handover = await requireHandover(tx, rolloverId);
    requireCourier(handover, home.courier);
    const events = await decide(tx, handover, now);
    return { result: describe(await requireHandover(tx, rolloverId), home.courier), events };
  }, time);
  // The ledger comes first. A crash here leaves plaintext that a replay, or `resume`, deletes.
  await settle(home, caller, rolloverId);
  return done;
}

function wrongState({ handoverId, state }: Handover, hint: string): PeppermillError {
  const condition = state === "committed" || state === "published" ? "not acknowledged" : state;
  return new PeppermillError("wrong_state", `Rollover ${handoverId} is ${condition}.`, hint);
}
