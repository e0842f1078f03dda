/** Finishing what imports have left: the events of a committed one, the rows of a failed one. @module */
import { pause, SECOND } from "../../platform/time.ts";
import { bestTime, type Store } from "../ledger/mutation.ts";
import { type HasTime, STRIDE, writePiece } from "./pieces.ts";
import type { ImportTx, Unfinished } from "./ports.ts";

/** An import that has hidden rows writes at least this often, even while its input stalls. */
export const BEAT_EVERY = 2 * SECOND;

/** One that has not written for this long is taken for dead. If it was not, it fails as a whole. */
const DEAD_AFTER = 4 * BEAT_EVERY;

/** The time between two looks at another import. */
export const POLL_EVERY = SECOND / 2;

/** Tells running imports from dead ones by their beats, so that no wall clock has a say. */
export class Liveness {
  readonly #seen = new Map<string, { beats: number; since: number }>();

  /** Whether the import has written since the last look. One that stays silent is abandoned. */
  async sawBeat(tx: ImportTx, { prefix, beats }: Unfinished): Promise<boolean> {
    const seen = this.#seen.get(prefix);
    if (seen?.beats !== beats) {
      this.#seen.set(prefix, { beats, since: performance.now() });
      return seen !== undefined;
    }
    if (performance.now() - seen.since > DEAD_AFTER) await tx.imports.decide(prefix, "abandoned");
    return false;
  }
}

/** Works on a committed or abandoned import while there is time. Resolves to whether more remains. */
export async function finishWhile(
  tx: ImportTx,
  prefix: string,
  hasTime: HasTime,
): Promise<boolean> {
  const now = await bestTime(tx);
  while (await tx.imports.finishSome(prefix, now, STRIDE)) if (!hasTime()) return true;
  return false;
}

/** Finishes every import that is committed or abandoned, and resolves to those. */
export async function finishDecided(store: Store<ImportTx>): Promise<Unfinished[]> {
  const unfinished = await store.read((tx) => tx.imports.unfinished());
  const decided = unfinished.filter(({ state }) => state !== "staging");
  for (const { prefix } of decided) {
    while (await writePiece(store, (tx, hasTime) => finishWhile(tx, prefix, hasTime)));
  }
  return decided;
}

/** Finishes the imports that were cut off, and counts them. Those that are running are left alone. */
export async function cleanUpImports(
  store: Store<ImportTx>,
): Promise<{ completed: number; discarded: number; running: number }> {
  const [liveness, running] = [new Liveness(), new Set<string>()];
  async function look(tx: ImportTx): Promise<boolean> {
    const doubtful = (await tx.imports.unfinished())
      .filter(({ prefix, state }) => state === "staging" && !running.has(prefix));
    for (const one of doubtful) if (await liveness.sawBeat(tx, one)) running.add(one.prefix);
    return doubtful.length > 0;
  }
  while (await store.write(look)) await pause(POLL_EVERY);
  const finished = await finishDecided(store);
  const completed = finished.filter(({ state }) => state === "committed").length;
  return { completed, discarded: finished.length - completed, running: running.size };
}
