/** On a cluster each gate has a keyring of its own, and a pepper must reach them all before it is used. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { pause, SECOND } from "../../platform/time.ts";
import { findStaged } from "./copies.ts";
import type { KeyHome, KeyTx } from "./key.ts";

export const REPORT_EVERY = SECOND;

/** A gate that has been silent for this long counts as gone. */
export const SILENCE = 30 * SECOND;

export async function gatesLacking(tx: KeyTx, keyId: string): Promise<string[]> {
  const reports = await tx.gates?.() ?? [];
  return reports.filter(({ keyIds }) => !keyIds.includes(keyId)).map(({ name }) => name);
}

export async function requireDistributed(tx: KeyTx, keyId: string): Promise<void> {
  const lacking = await gatesLacking(tx, keyId);
  if (lacking.length === 0) return;
  throw new PeppermillError(
    "key_not_distributed",
    `Pepper ${keyId} is staged and not active, because these gates lack it: ${lacking.join(", ")}.`,
    `Copy ${keyId}.pepper into their keyrings, then run the command again. A gate that was ` +
      `killed counts for ${SILENCE / SECOND} seconds more.`,
  );
}

/** Gives the gates time to report the staged pepper, if they already have it. */
export async function awaitReports(home: KeyHome): Promise<void> {
  async function isAwaited(tx: KeyTx): Promise<boolean> {
    const staged = await findStaged(home, tx);
    return !!staged && (await gatesLacking(tx, staged.keyId)).length > 0;
  }
  for (let waited = 0; waited < 3 * REPORT_EVERY; waited += 100) {
    if (!await home.store.read(isAwaited)) return;
    await pause(100);
  }
}
