/** The second half of a handover: acknowledge → revoke the predecessor; or abort. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { fillPage, type Page } from "../../platform/page.ts";
import type { Credential } from "../credentials/credential.ts";
import { revoke } from "../credentials/revoke.ts";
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
import { type Pair, pairOf, requireFallback, requireKnown } from "./pair.ts";
import {
  abortLine,
  fingerprintOf,
  type Handover,
  type HandoverHome,
  type HandoverTx,
  inTransit,
  isDue,
  requireCourier,
  requireHandover,
} from "./rollover.ts";
import { advance, settle, withdraw } from "./settle.ts";
import { describe, type Rollover } from "./view.ts";

type Decide = (tx: HandoverTx, handover: Handover, now: number) => Promise<AuditEvent[]>;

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
  const predecessor = requireSuperseded(await pairOf(tx, keyring, handover));
  return supersede(tx, handover, predecessor, now);
}

/** Revokes the old credential, and closes the handover. */
export async function supersede(
  tx: HandoverTx,
  handover: Handover,
  predecessor: Credential,
  now: number,
): Promise<AuditEvent[]> {
  return [...await revoke(tx, [predecessor], now), await advance(tx, handover, "completed", now)];
}

/** Gives the predecessor, unless it may be the better of the two. */
export function requireSuperseded({ handover, successor, predecessor }: Pair): Credential {
  if (predecessor!.state !== "active") return predecessor!;
  requireKnown(successor);
  if (successor.health.state !== "ended") return predecessor!;
  throw new PeppermillError(
    "wrong_state",
    `The new credential ${successor.credentialId} ${successor.health.reason}, so the old one stays.`,
    `Run ${abortLine(handover)}, and start again.`,
  );
}

/** Completes a page of the acknowledged rollovers whose overlap has ended. */
export function completeDue(
  home: HandoverHome,
  caller: Caller,
  limit: number,
): Promise<Page<Done<Rollover>> & { more: boolean }> {
  return fillPage(
    limit,
    (after, limit) => home.store.read((tx) => listDue(tx, home.courier.name, after, limit)),
    (id) => complete(home, step(caller, id), id),
  );
}

/** The store finds those that are due by the clock, and some of them may only have been jumped over. */
async function listDue(
  tx: HandoverTx,
  courier: string,
  after: string | undefined,
  limit: number,
): Promise<string[]> {
  const [clock, dueAt] = [await tx.clock(), await trustedTime(tx)];
  const due: string[] = [];
  while (due.length < limit) {
    const page = await tx.handovers.list({
      states: ["acknowledged"],
      courier,
      dueAt,
      after,
      limit,
    });
    due.push(...page.filter((one) => isDue(one, clock)).map(({ handoverId }) => handoverId));
    if (page.length < limit) break;
    after = page.at(-1)!.handoverId;
  }
  return due.slice(0, limit);
}

/** Revokes the new credential, and leaves the old one as it is. */
export async function abort(
  home: HandoverHome,
  caller: Caller,
  rolloverId: string,
): Promise<Done<Rollover>> {
  const decide: Decide = async (tx, handover, now) => {
    if (handover.state === "aborted") return [];
    if (handover.state === "completed") {
      throw wrongState(handover, `Use \`peppermill credential revoke ${handover.credentialId}\`.`);
    }
    const finish = inTransit(handover)
      ? `Bring the new token to its holder, then run \`peppermill rollover ack ${rolloverId}\`.`
      : `Run \`peppermill rollover complete ${rolloverId}\`.`;
    requireFallback(await pairOf(tx, home.keyring, handover), finish);
    return withdraw(tx, handover, now);
  };
  const mutation = { caller, operation: "rollover.abort", request: { rolloverId }, pure: true };
  const done = await end(home.store, mutation, deciding(home, rolloverId, decide));
  home.courier.drop([rolloverId]);
  return done;
}

async function transition(
  home: HandoverHome,
  caller: Caller,
  operation: string,
  request: { rolloverId: string },
  decide: Decide,
): Promise<Done<Rollover>> {
  const mutation = { caller, operation, request, pure: true };
  const done = await mutate(home.store, mutation, deciding(home, request.rolloverId, decide));
  // The ledger comes first. A crash here leaves plaintext that a replay, or `resume`, deletes.
  await settle(home, caller, request.rolloverId);
  return done;
}

/** Makes `decide` the body of a mutation, whose result is the rollover as it is afterwards. */
function deciding(
  { courier }: HandoverHome,
  rolloverId: string,
  decide: Decide,
): (tx: HandoverTx, now: number) => Promise<Outcome<Rollover>> {
  return async (tx, now) => {
    const handover = await requireHandover(tx, rolloverId);
    requireCourier(handover, courier);
    const events = await decide(tx, handover, now);
    return { result: describe(await requireHandover(tx, rolloverId), courier), events };
  };
}

function wrongState({ handoverId, state }: Handover, hint: string): PeppermillError {
  const condition = state === "committed" || state === "published" ? "not acknowledged" : state;
  return new PeppermillError("wrong_state", `Rollover ${handoverId} is ${condition}.`, hint);
}
