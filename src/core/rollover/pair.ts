/** The two credentials of a rollover, and whether each of them works. @module */
import { PeppermillError } from "../../platform/errors.ts";
import type { Credential } from "../credentials/credential.ts";
import { type Evidence, gatherEvidence, type Health, healthOf } from "../credentials/health.ts";
import type { KeyReader } from "../keys/key.ts";
import { abortLine, type Rollover, type RolloverTx } from "./rollover.ts";

interface Checked extends Credential {
  health: Health;
}

export interface Pair<Of = Rollover> {
  rollover: Of;
  successor: Checked;
  /** A holder's first credential has none. */
  predecessor?: Checked;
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
    const fresh = found.get(rollover.credentialId)!;
    const old = rollover.predecessorId ? found.get(rollover.predecessorId) : undefined;
    const successor = { ...fresh, health: healthOf(evidence, fresh, old) };
    const predecessor = old && { ...old, health: healthOf(evidence, old, fresh) };
    return { rollover, successor, predecessor, evidence };
  });
}

export async function pairOf<Of extends Rollover>(
  tx: RolloverTx,
  keyring: KeyReader,
  of: Of,
): Promise<Pair<Of>> {
  return (await pairsOf(tx, keyring, [of]))[0];
}

export function works(credential: Checked | undefined): boolean {
  return credential?.health.state === "works";
}

export function hasEnded(credential: Checked | undefined): boolean {
  return credential?.health.state === "ended";
}

/** Throws the reason why it cannot be told whether this credential works, if there is one. */
export function requireKnown({ health }: Checked): void {
  if (health.state === "unknown") throw health.error;
}

/** Refuses to revoke the old credential while it may be the only one of the two that works. */
export function requireReplacement({ rollover, successor, predecessor }: Pair): void {
  if (predecessor?.state !== "active") return;
  requireKnown(successor);
  if (successor.health.state !== "ended") return;
  throw new PeppermillError(
    "wrong_state",
    `The new credential ${successor.credentialId} ${successor.health.reason}, so the old one stays.`,
    `Run ${abortLine(rollover)}, and start again.`,
  );
}

/** Refuses an abort that would take the holder's last token. `instead` says how to go on. */
export function requireFallback({ rollover, successor, predecessor }: Pair, instead: string): void {
  const old = predecessor?.health;
  if (!old || old.state === "works" || hasEnded(successor)) return;
  const trouble = old.state === "ended" ? `${old.reason}.` : `may not work. ${old.error.message}`;
  throw new PeppermillError(
    "wrong_state",
    `Aborting ${rollover.rolloverId} would leave its holder no token, because the old ` +
      `credential ${rollover.predecessorId} ${trouble}`,
    `${works(successor) ? `${instead} ` : ""}To abort even so, first run ` +
      `\`peppermill credential revoke ${successor.credentialId}\`.`,
  );
}
