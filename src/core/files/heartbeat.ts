/**
 * `usage/heartbeat` holds the time that the edge gate has witnessed, since it cannot write to the
 * database. It is one line, and is never synced: losing it only loses evidence.
 * @module
 */
import { isGranted, lockPrivateFolder, lookAt } from "../../platform/files.ts";
import { USAGE_PATIENCE } from "../credentials/usage.ts";
import type { Witness } from "../ledger/clock.ts";
import { unpackWitness, witnessFields } from "../sql/witness.ts";

const LONGEST = 100;

/** A file that cannot be read, or is not whole, is no evidence. */
export function readHeartbeat(folder: string): Witness | undefined {
  try {
    const info = isGranted("read", folder) ? lookAt(`${folder}/heartbeat`) : undefined;
    if (!info?.isFile || info.size > LONGEST || info.mode! & 0o022) return undefined;
    return unpackWitness(
      /^(\d+ ){4}\d+(?=\n$)/.exec(Deno.readTextFileSync(`${folder}/heartbeat`))?.[0],
    );
  } catch {
    return undefined;
  }
}

export function heartbeatWriter(folder: string): (witness: Witness) => Promise<void> {
  return async (witness) => {
    const line = `${witnessFields(witness).join(" ")}\n`;
    using _ = await lockPrivateFolder(folder, USAGE_PATIENCE);
    Deno.writeTextFileSync(`${folder}/heartbeat.new`, line, { mode: 0o600 });
    Deno.renameSync(`${folder}/heartbeat.new`, `${folder}/heartbeat`);
  };
}
