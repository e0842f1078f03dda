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
  inTransit,
  isDue,
  requireDestination,
  requireRollover,
  type Rollover,
  type RolloverHome,
  type RolloverTx,
} from "./rollover.ts";
import { advance, settle, withdraw } from "./settle.ts";
import { describe, type RolloverView } from "./view.ts";

type Decide = (tx: RolloverTx, rollover: Rollover, now: number) => Promise<AuditEvent[]>;

/** Records that the holder has the token, then deletes the plaintext. */
export function acknowledge(
  home: RolloverHome,
  caller: Caller,
  rolloverId: string,
  digest: string,
): Promise<Done<RolloverView>> {
  const request = { rolloverId, fingerprint: fingerprintOf(digest) };
  return transition(home, caller, "rollover.acknowledge", request, async (tx, rollover, now) => {
    if (request.fingerprint !== rollover.fingerprint) {
      throw new PeppermillError(
        "proof_mismatch",
        `That is not the token, or the digest, of rollover ${rolloverId}.`,
        "Present the new token, not the old one.",
      );
    }
    if (rollover.state === "aborted") throw wrongState(rollover, "Start a new one.");
    if (!inTransit(rollover)) return [];
    const events = [await advance(tx, rollover, "acknowledged", now)];
    // A first delivery has nothing to revoke.
    if (!rollover.predecessorId) events.push(await advance(tx, rollover, "completed", now));
    return events;
  });
}

/** Revokes the predecessor, provided that the holder has a token that works in its place. */
export function complete(
  home: RolloverHome,
  caller: Caller,
  rolloverId: string,
): Promise<Done<RolloverView>> {
  return transition(
    home,
    caller,
    "rollover.complete",
    { rolloverId },
    (tx, rollover, now) => completion(tx, home.keyring, rollover, now),
  );
}

/** The last step, with the revocation, and their events. */
export async function completion(
  tx: RolloverTx,
  keyring: KeyReader,
  rollover: Rollover,
  now: number,
): Promise<AuditEvent[]> {
  const { rolloverId, state: step } = rollover;
  if (step === "completed") return [];
  if (inTransit(rollover)) {
    throw wrongState(rollover, `Run \`peppermill rollover ack ${rolloverId}\` first.`);
  }
  if (step !== "acknowledged") throw wrongState(rollover, "Start a new one.");
  const predecessor = requireSuperseded(await pairOf(tx, keyring, rollover));
  return supersede(tx, rollover, predecessor, now);
}

/** Revokes the old credential, and closes the handover. */
export async function supersede(
  tx: RolloverTx,
  rollover: Rollover,
  predecessor: Credential,
  now: number,
): Promise<AuditEvent[]> {
  return [...await revoke(tx, [predecessor], now), await advance(tx, rollover, "completed", now)];
}

/** Gives the predecessor, unless it may be the better of the two. */
export function requireSuperseded({ rollover, successor, predecessor }: Pair): Credential {
  if (predecessor!.state !== "active") return predecessor!;
  requireKnown(successor);
  if (successor.health.state !== "ended") return predecessor!;
  throw new PeppermillError(
    "wrong_state",
    `The new credential ${successor.credentialId} ${successor.health.reason}, so the old one stays.`,
    `Run ${abortLine(rollover)}, and start again.`,
  );
}

/** Completes a page of the acknowledged rollovers whose overlap has ended. */
export function completeDue(
  home: RolloverHome,
  caller: Caller,
  limit: number,
): Promise<Page<Done<RolloverView>> & { more: boolean }> {
  return fillPage(
    limit,
    (after, limit) => home.store.read((tx) => listDue(tx, home.destination.name, after, limit)),
    (id) => complete(home, step(caller, id), id),
  );
}

/** The store finds those that are due by the clock, and some of them may only have been jumped over. */
async function listDue(
  tx: RolloverTx,
  destination: string,
  after: string | undefined,
  limit: number,
): Promise<string[]> {
  const [clock, dueAt] = [await tx.clock(), await trustedTime(tx)];
  const due: string[] = [];
  while (due.length < limit) {
    const page = await tx.rollovers.list({
      states: ["acknowledged"],
      destination,
      dueAt,
      after,
      limit,
    });
    due.push(...page.filter((one) => isDue(one, clock)).map(({ rolloverId }) => rolloverId));
    if (page.length < limit) break;
    after = page.at(-1)!.rolloverId;
  }
  return due.slice(0, limit);
}

/** Revokes the new credential, and leaves the old one as it is. */
export async function abort(
  home: RolloverHome,
  caller: Caller,
  rolloverId: string,
): Promise<Done<RolloverView>> {
  const decide: Decide = async (tx, rollover, now) => {
    if (rollover.state === "aborted") return [];
    if (rollover.state === "completed") {
      throw wrongState(rollover, `Use \`peppermill credential revoke ${rollover.credentialId}\`.`);
    }
    const finish = inTransit(rollover)
      ? `Bring the new token to its holder, then run \`peppermill rollover ack ${rolloverId}\`.`
      : `Run \`peppermill rollover complete ${rolloverId}\`.`;
    requireFallback(await pairOf(tx, home.keyring, rollover), finish);
    return withdraw(tx, rollover, now);
  };
  const mutation = { caller, operation: "rollover.abort", request: { rolloverId }, pure: true };
  const done = await end(home.store, mutation, deciding(home, rolloverId, decide));
  home.destination.drop([rolloverId]);
  return done;
}

async function transition(
  home: RolloverHome,
  caller: Caller,
  operation: string,
  request: { rolloverId: string },
  decide: Decide,
): Promise<Done<RolloverView>> {
  const mutation = { caller, operation, request, pure: true };
  const done = await mutate(home.store, mutation, deciding(home, request.rolloverId, decide));
  // The ledger comes first. A crash here leaves plaintext that a replay, or `resume`, deletes.
  await settle(home, caller, request.rolloverId);
  return done;
}

/** Makes `decide` the body of a mutation, whose result is the rollover as it is afterwards. */
function deciding(
  { destination }: RolloverHome,
  rolloverId: string,
  decide: Decide,
): (tx: RolloverTx, now: number) => Promise<Outcome<RolloverView>> {
  return async (tx, now) => {
    const rollover = await requireRollover(tx, rolloverId);
    requireDestination(rollover, destination);
    const events = await decide(tx, rollover, now);
    return { result: describe(await requireRollover(tx, rolloverId), destination), events };
  };
}

function wrongState({ rolloverId, state }: Rollover, hint: string): PeppermillError {
  const condition = state === "committed" || state === "published" ? "not acknowledged" : state;
  return new PeppermillError("wrong_state", `Rollover ${rolloverId} is ${condition}.`, hint);
}
