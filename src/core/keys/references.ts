import { provenTime } from "../ledger/clock.ts";
import { type Key, type KeyTx, requireKey } from "./key.ts";

/** Counts stop here, so that the summary costs the same for any number of credentials. */
export const MOST_REFERENCES = 10_000;

/** What still points at a pepper. */
export interface References {
  /** Credentials that are valid now or will be later. */
  credentials: number;
  openRollovers: number;
  /** Credential versions ever bound to the pepper. */
  history: number;
  lastExpiry: number | null;
  lastVersionAt: number | null;
  lastAcknowledgedAt: number | null;
}

export interface ReferenceTx extends KeyTx {
  references(keyId: string, now: number): Promise<References>;
}

export async function referencesOf(tx: ReferenceTx, keyId: string): Promise<Key & References> {
  const key = await requireKey(tx, keyId);
  return { ...key, ...await tx.references(keyId, provenTime(await tx.clock())) };
}
