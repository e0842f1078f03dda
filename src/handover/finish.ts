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
import { forEachItem, type Page } from "../core/page.ts";
import { requireCredential, standing } from "../credentials/credential.ts";
import { revoke } from "../credentials/revoke.ts";
import { requireKey } from "../keys/key.ts";
import { readMaterial } from "../keys/pepper.ts";
import {
  fingerprintOf,
  type Handover,
  type HandoverHome,
  type HandoverTx,
  inTransit,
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
    async (tx, handover, now) => {
      if (handover.state === "completed") return [];
      if (handover.state === "aborted") throw wrongState(handover, "Start a new one.");
      if (inTransit(handover)) {
        throw wrongState(handover, `Run \`peppermill rollover ack ${rolloverId}\` first.`);
      }
      const predecessor = await requireCredential(tx, handover.predecessorId!);
      if (predecessor.state === "active") {
        const successor = await requireCredential(tx, handover.credentialId);
        // Disabling and not-before hold for both alike, so neither makes the old one the better.
        const state = standing({ ...successor, disabled: false, notBefore: 0 }, now);
        if (state !== "active") {
          throw new PeppermillError(
            "wrong_state",
            `The new credential ${successor.credentialId} is ${state}, so the old one stays.`,
            `Run \`peppermill rollover abort ${rolloverId}\`, and start again.`,
          );
        }
        readMaterial(home.keyring, await requireKey(tx, successor.keyId)).fill(0);
      }
      return [
        ...await revoke(tx, [predecessor], now),
        await advance(tx, handover, "completed", now),
      ];
    },
  );
}

/** Completes a page of the acknowledged rollovers whose overlap has ended. */
export async function completeDue(
  home: HandoverHome,
  caller: Caller,
  limit: number,
): Promise<Page<Done<Rollover>> & { more: boolean }> {
  const dueAt = await home.store.read(trustedTime);
  const page: Page<Done<Rollover>> = { done: [], failed: [] };
  // Failures do not use up the page, or enough of them would starve the rest for ever.
  let after: string | undefined;
  while (true) {
    const room = limit - page.done.length;
    const due = await home.store.read((tx) =>
      tx.handovers.list({ states: ["acknowledged"], dueAt, after, limit: room + 1 })
    );
    const ids = due.slice(0, room).map(({ handoverId }) => handoverId);
    if (ids.length === 0) return { ...page, more: due.length > 0 };
    const { done, failed } = await forEachItem(ids, (id) => complete(home, step(caller, id), id));
    page.done.push(...done);
    page.failed.push(...failed);
    after = ids.at(-1);
  }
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
      if (predecessor.state === "revoked" || predecessor.expiresAt <= now) {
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
  const done = await mutate(home.store, { caller, operation, request }, async (tx, now) => {
    const events = await decide(tx, await requireHandover(tx, rolloverId), now);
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
