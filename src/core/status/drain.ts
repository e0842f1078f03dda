/** The next step in moving every credential off a pepper. Each run of `status` gives one. @module */
import { drainCommand } from "../keys/drain_commands.ts";
import type { Key } from "../keys/key.ts";
import { provenTime } from "../ledger/clock.ts";
import { workersAdvice } from "../rollover/drain.ts";
import { abortLine, OPEN_STATES } from "../rollover/rollover.ts";
import { MOST_COUNTED, MOST_NAMED, run, type StatusTx } from "./finding.ts";

/** Whether a credential or an open rollover still needs the pepper. */
export async function isInUse(tx: StatusTx, { keyId }: Key): Promise<boolean> {
  const { credentials, openRollovers } = await tx.references(keyId, provenTime(await tx.clock()));
  return credentials + openRollovers > 0;
}

/** The advice for a pepper that is in use. None of its commands stops a token that works. */
export async function drainFix(tx: StatusTx, { keyId, state }: Key): Promise<string> {
  const { now } = await tx.clock();
  const commands = state === "active" ? ["peppermill key rotate"] : [];
  if ((await tx.rollovers.undrained(keyId, "outbox", now, 1)).length > 0) {
    commands.push(drainCommand(keyId));
  }
  const deliver = await workersAdvice(tx, keyId);
  if (deliver) commands.push(deliver);
  if (commands.length > 0) return run(...commands);
  return "Finish the open rollovers of its credentials, and revoke those of disabled subjects.";
}

/** As `drainFix`, for a pepper that has no good copy, and whose tokens are therefore dead. */
export async function writeOffFix(tx: StatusTx, key: Key): Promise<string> {
  const { keyId, state } = key;
  if (state === "staged") return run(`peppermill-gc discard ${keyId}`);
  if (state === "retired" && !await isInUse(tx, key)) {
    return run(`peppermill-gc discard ${keyId} --lost`);
  }
  // A rollover to a dead token can never be completed, and no other can start until it is closed.
  const open = await tx.rollovers.list({ states: OPEN_STATES, limit: MOST_COUNTED });
  const closing = open.filter((one) => one.keyId === keyId).slice(0, MOST_NAMED).map((one) =>
    `Run \`peppermill credential revoke ${one.credentialId}\`, then ${abortLine(one)}.`
  );
  return closing.length > 0 ? closing.join(" ") : drainFix(tx, key);
}
