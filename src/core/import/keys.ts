/** Importing API keys that another system issued: all or nothing, and safe to repeat. @module */
import { explain, PeppermillError } from "../../platform/errors.ts";
import { pause } from "../../platform/time.ts";
import type { CredentialHome } from "../credentials/credential.ts";
import { requireActiveKey } from "../keys/key.ts";
import { readMaterial } from "../keys/pepper.ts";
import { notServing } from "../ledger/home_state.ts";
import { type Caller, type Done, type Store, trustedTime } from "../ledger/mutation.ts";
import { Input } from "./input.ts";
import type { KeysAre } from "./lookalikes.ts";
import { factsOf, selectNew } from "./new_rows.ts";
import { writePiece } from "./pieces.ts";
import type { ImportTx } from "./ports.ts";
import { Seen } from "./seen.ts";
import { Staging, type Tally, tallyOf } from "./staging.ts";
import type { Entry } from "./table.ts";
import { BEAT_EVERY, finishDecided, POLL_EVERY } from "./unfinished.ts";

export type Imported = Done<Tally> | ({ status: "dry_run" } & Tally);

interface Options {
  dryRun?: boolean;
  keysAre?: KeysAre;
  progress?: (rows: number) => void;
}

export async function importKeys(
  { store, keyring }: CredentialHome<ImportTx>,
  caller: Caller,
  table: AsyncIterator<Entry[]>,
  { dryRun, keysAre, progress }: Options,
): Promise<Imported> {
  await store.read(async (tx) => {
    const state = tx.state();
    if (state !== "serving") throw notServing(state);
    readMaterial(keyring, await requireActiveKey(tx)).fill(0);
  });
  const input = new Input(table, keysAre);
  if (dryRun) {
    const fresh = await check(store, input, progress, new Seen());
    if (input.problems.size > 0) throw input.refusal();
    return { status: "dry_run", ...tallyOf(input, fresh) };
  }

  // A crash leaves hidden rows, which the next import of these tokens deletes.
  const done = await stage(store, new Staging(keyring, caller, input), input, progress);
  if (!done) {
    await check(store, input, progress);
    throw input.refusal();
  }
  // A crash leaves tokens that work and lack their events, which the next import writes.
  await finishDecided(store).catch((thrown) => {
    const { code, message } = explain(thrown);
    throw new PeppermillError(
      code,
      `The tokens were imported, and some may lack their audit event. ${message}`,
      "Mend the cause, and run `peppermill import cleanup`.",
    );
  });
  return done;
}

/** Stores all rows and commits. At the first row with a problem it undoes them and gives undefined. */
async function stage(
  store: Store<ImportTx>,
  staging: Staging,
  input: Input,
  progress: Options["progress"],
): Promise<Done<Tally> | undefined> {
  let done: Done<Tally> | undefined;
  try {
    while (!done) {
      // Once rows are stored, a slow input must not keep the import from showing that it is alive.
      await input.fill(staging.begun && BEAT_EVERY);
      if (input.problems.size > 0) return undefined;
      const piece = await writePiece(store, (tx, hasTime) => staging.piece(tx, hasTime))
        .catch((error) => input.problems.size > 0 ? undefined : Promise.reject(error));
      if (!piece) return undefined;
      if (piece.state === "blocked") await pause(POLL_EVERY);
      if (piece.state === "committed") done = piece.done;
      progress?.(input.count);
    }
    return done;
  } finally {
    // If this fails too, the rows stay hidden and `status` reports them.
    if (!done && staging.begun) await abandon(store, staging.begun.prefix).catch(() => {});
  }
}

async function abandon(store: Store<ImportTx>, prefix: string): Promise<void> {
  const unfinished = await store.read((tx) => tx.imports.unfinished());
  if (!unfinished.some((one) => one.prefix === prefix)) return;
  await store.write((tx) => tx.imports.decide(prefix, "abandoned"));
  await finishDecided(store);
}

/**
 * Only reads. It notes the problems of all remaining rows, and counts the new ones. Without `seen`,
 * its memory stays flat, and it misses a token that is given twice far apart.
 */
async function check(
  store: Store<ImportTx>,
  input: Input,
  progress: Options["progress"],
  seen?: Seen,
): Promise<number> {
  let fresh = 0;
  do {
    await input.fill();
    const rows = input.rows.splice(0);
    const { now, facts } = await store.read(async (tx) => (
      { now: await trustedTime(tx), facts: await factsOf(tx, rows) }
    ));
    // A token that only an unfinished import holds counts as new.
    for (const { lookupId, hiddenBy } of facts.known.values()) {
      if (hiddenBy) facts.known.delete(lookupId);
    }
    fresh += selectNew(rows, facts, now, input.problems, seen).length;
    progress?.(input.count);
  } while (!input.ended && !input.hasMostProblems);
  return fresh;
}
