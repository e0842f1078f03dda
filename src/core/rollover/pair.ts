/** The two credentials of a handover, and whether each of them works. @module */
import { PeppermillError } from "../../platform/errors.ts";
import type { Credential } from "../credentials/credential.ts";
import { type Evidence, gatherEvidence, type Health, healthOf } from "../credentials/health.ts";
import type { KeyReader } from "../keys/key.ts";
import type { Rollover, RolloverTx } from "./rollover.ts";

export interface Side extends Credential {
  health: Health;
}

export interface Pair<Of = Rollover> {
  rollover: Of;
  successor: Side;
  /** A first delivery has none. */
  predecessor?: Side;
  evidence: Evidence;
}

export async function pairsOf<Of extends Rollover>(
  tx: RolloverTx,
  keyring: KeyReader,
  rollovers: Of[],
): Promise<Pair<Of>[]> {
  const evidence = await gatherEvidence(tx, keyring);
  const ids = rollovers.flatMap((one) => [one.credentialId, one.predecessorId ?? []]).flat();
  const found = new Map((await tx.credentials.get(ids)).map((one) => [one.credentialId, one]));
  return rollovers.map((rollover) => {
    const [fresh, old] = [found.get(rollover.credentialId)!, found.get(rollover.predecessorId!)];
    const successor = { ...fresh, health: healthOf(evidence, fresh, old) };
    const predecessor = old && { ...old, health: healthOf(evidence, old, fresh) };
    return { rollover, successor, predecessor, evidence };
  });
}

export async function pairOf(tx: RolloverTx, keyring: KeyReader, of: Rollover): Promise<Pair> {
  return (await pairsOf(tx, keyring, [of]))[0];
}

export function works(side: Side | undefined): boolean {
  return side?.health.state === "works";
}

export function hasEnded(side: Side | undefined): boolean {
  return side?.health.state === "ended";
}

/** Throws the reason why it cannot be told whether this credential works, if there is one. */
export function requireKnown({ health }: Side): void {
  if (health.state === "unknown") throw health.error;
}

/** Refuses an abort that would take the holder's last token. `finish` says how to go on instead. */
export function requireFallback({ rollover, successor, predecessor }: Pair, finish: string): void {
  const old = predecessor?.health;
  if (!old || old.state === "works" || hasEnded(successor)) return;
  const trouble = old.state === "ended" ? `${old.reason}.` : `may not work. ${old.error.message}`;
  throw new PeppermillError(
    "wrong_state",
    `Aborting ${rollover.rolloverId} would leave its holder no token, because the old ` +
      `credential ${rollover.predecessorId} ${trouble}`,
    `${works(successor) ? `${finish} ` : ""}To abort even so, first run ` +
      `\`peppermill credential revoke ${successor.credentialId}\`.`,
  );
}
