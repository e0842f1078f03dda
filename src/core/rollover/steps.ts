/** The steps by which a rollover changes state, to the outbox and to a Worker alike. @module */
import { newId } from "../../platform/ids.ts";
import type { CredentialHome } from "../credentials/credential.ts";
import { revoke } from "../credentials/revoke.ts";
import { auditAs, type AuditEvent, bestTime, type Caller, PURE } from "../ledger/mutation.ts";
import { type Pair, pairOf } from "./pair.ts";
import {
  inTransit,
  isDelivery,
  requireRollover,
  type Rollover,
  type RolloverTx,
} from "./rollover.ts";

const ACTIONS = {
  published: "rollover.publish",
  acknowledged: "rollover.acknowledge",
  recalled: "rollover.recall",
  completed: "rollover.complete",
  aborted: "rollover.abort",
};

type Step = keyof typeof ACTIONS;

/** Like every step here, it returns the events for its caller to audit. */
export async function advance(
  tx: RolloverTx,
  { rolloverId, subject, credentialId, keyId }: Rollover,
  state: Step,
  now: number,
): Promise<AuditEvent[]> {
  await tx.rollovers.advance(rolloverId, state, now);
  return [{ action: ACTIONS[state], subject, credentialId, keyId, detail: { rolloverId } }];
}

/** The steps that lead to `state`. A first credential replaces none, so its acknowledgement completes it. */
export function stepsTo(rollover: Rollover, state: Step): Step[] {
  const completes = state === "completed" || (state === "acknowledged" && !rollover.predecessorId);
  if (!completes) return [state];
  return inTransit(rollover) ? ["acknowledged", "completed"] : ["completed"];
}

/** Revokes the old credential, and closes the rollover as completed. */
export async function keepNew(tx: RolloverTx, pair: Pair, now: number): Promise<AuditEvent[]> {
  const revocations = await revoke(tx, pair.predecessor ? [pair.predecessor] : [], now);
  return [...revocations, ...await advance(tx, pair.rollover, "completed", now)];
}

/** Revokes the new credential, and closes the rollover as aborted. */
export async function keepOld(tx: RolloverTx, of: Rollover, now: number): Promise<AuditEvent[]> {
  const revocations = await revoke(tx, await tx.credentials.get([of.credentialId]), now);
  return [...revocations, ...await advance(tx, of, "aborted", now)];
}

/** Aborts a rollover. A delivery is only recalled, because its old token must be put back first. */
export function giveUp(tx: RolloverTx, rollover: Rollover, now: number): Promise<AuditEvent[]> {
  return isDelivery(rollover) ? advance(tx, rollover, "recalled", now) : keepOld(tx, rollover, now);
}

/** Commits a step, unless another process has changed the state first. Gives the rollover afterwards. */
export function commitStep(
  { store, keyring }: CredentialHome<RolloverTx>,
  caller: Caller,
  seen: Rollover,
  step: (tx: RolloverTx, pair: Pair, now: number) => Promise<AuditEvent[]>,
): Promise<Rollover> {
  return store.write(async (tx) => {
    const rollover = await requireRollover(tx, seen.rolloverId);
    if (rollover.state !== seen.state) return rollover;
    const now = await bestTime(tx);
    const events = await step(tx, await pairOf(tx, keyring, rollover), now);
    await auditAs(tx, caller, now, caller.mutation ?? newId())(events);
    return requireRollover(tx, seen.rolloverId);
  }, PURE);
}
