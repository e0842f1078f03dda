/** Whether a credential works. Whatever chooses between two credentials asks this. @module */
import { explain, type PeppermillError } from "../../platform/errors.ts";
import type { Key, KeyReader, KeyTx } from "../keys/key.ts";
import { Pepper, readMaterial } from "../keys/pepper.ts";
import { type Clock, earliestTime, timeOf, unwitnessed } from "../ledger/clock.ts";
import { type Credential, NO_TOKEN } from "./credential.ts";
import { parseToken } from "./token.ts";

/** An `ended` token never works again. An `unknown` one may, once its pepper or the clock is mended. */
export type Health =
  | { state: "works" }
  | { state: "ended"; reason: string }
  | { state: "unknown"; error: PeppermillError };

/** What credentials are judged by, as of one transaction. */
export interface Evidence {
  clock: Clock;
  keys: Key[];
  keyring: KeyReader;
}

export async function gatherEvidence(tx: KeyTx, keyring: KeyReader): Promise<Evidence> {
  return { clock: await tx.clock(), keys: await tx.keys.list(), keyring };
}

/**
 * Disabling and not-before are ignored, because they are temporary and hold for a credential and its
 * replacement alike. A doubt about the clock is ignored if the `rival` would have expired no later.
 */
export function healthOf(evidence: Evidence, credential: Credential, rival?: Credential): Health {
  const { clock, keyring } = evidence;
  const key = keyOf(evidence, credential);
  const ended = (reason: string): Health => ({ state: "ended", reason });
  if (credential.state !== "active") return ended("is revoked");
  if (credential.digest === NO_TOKEN) return ended("has no token");
  if (credential.expiresAt <= earliestTime(clock)) return ended("has expired");
  if (!key || key.state === "destroying") return ended("is on a pepper that was destroyed");

  const outlastsRival = rival?.state === "active" && rival.expiresAt <= credential.expiresAt;
  if (credential.expiresAt <= timeOf(clock) && !outlastsRival) {
    return { state: "unknown", error: unwitnessed(clock) };
  }
  try {
    readMaterial(keyring, key).fill(0);
    return { state: "works" };
  } catch (error) {
    return { state: "unknown", error: explain(error) };
  }
}

/** Whether this is the present token of a credential that works. */
export function isTokenOf(evidence: Evidence, credential: Credential, token: string): boolean {
  const claim = parseToken(token.trim());
  using pepper = Pepper.open(evidence.keyring, keyOf(evidence, credential)!);
  return !!claim && pepper.matches(claim.message, credential.digest);
}

function keyOf({ keys }: Evidence, credential: Credential): Key | undefined {
  return keys.find(({ keyId }) => keyId === credential.keyId);
}
