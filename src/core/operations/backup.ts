/** The operations that only an edge home has, because they work on its SQLite file. @module */
import { PeppermillError } from "../../platform/errors.ts";
import type { EdgeSite } from "../../site/site.ts";
import { cancelMove, shut } from "../endings/move.ts";
import { lastRestore, restore, type Restored } from "../endings/restore.ts";
import { readLastUsed } from "../files/last_used.ts";
import { type HomeState, notServing } from "../ledger/home_state.ts";
import type { Done, Ledger, Store } from "../ledger/mutation.ts";
import { corePorts, type CoreTx } from "../sql/ports.ts";
import { witnessFields } from "../sql/witness.ts";
import { backUpDatabase, digestOfBackup, occupied, restoreDatabase } from "../sqlite/backup.ts";
import { exportDatabase } from "../sqlite/export.ts";
import { databasePath } from "../sqlite/open.ts";
import type { AdminHome } from "./home.ts";
import { change, operation } from "./operation.ts";
import { RESTORE } from "./restore.ts";

export interface EdgeHome extends AdminHome {
  site: EdgeSite;
}

/** Where a backup or an export goes. */
export interface Sink {
  write(bytes: Uint8Array): void;
  /** Returns once all that was written is durable. */
  sync(): Promise<void>;
}

export const backUp = operation({
  brief: "Write a consistent copy of the database to stdout",
  input: {},
  async run({ store, site, sink }: EdgeHome & { sink: Sink }) {
    // A backup of an older copy must not take the place of a good one.
    if (await stateOf(store) === "rewound") throw notServing("rewound");
    await backUpDatabase(site, sink.write);
    await sink.sync();
  },
});

export const restoreBackup = change({
  brief: "Put the backup on stdin in the place of a lost database",
  input: RESTORE,
  async run(home: EdgeHome & { pieces: Iterable<Uint8Array> }, input, caller) {
    const restored = await restoreDatabase(
      home.site,
      home.pieces,
      corePorts,
      ({ store, digest, format }) =>
        restore({ ...home, store }, caller, {
          ...input,
          backup: digest,
          fromFormat1: format === 1,
        }),
    ) ?? await requireRestoredFrom(home, home.pieces);
    await home.store.catchUp({ anew: true });
    return restored;
  },
});

/** A database that is in the way may be the work of this very restore, cut off before its report. */
async function requireRestoredFrom(
  { inAnyState, site }: EdgeHome,
  pieces: Iterable<Uint8Array>,
): Promise<Done<Restored>> {
  const earlier = await lastRestore(inAnyState).catch(() => undefined);
  if (earlier && earlier.backup === await digestOfBackup(site, pieces)) return earlier.done;
  throw occupied(databasePath(site), site);
}

export const exportHome = change({
  brief: "Move the home to a cluster: write all but its peppers to stdout, and shut it",
  input: {},
  async run({ store, inAnyState, site, sink }: EdgeHome & { sink: Sink }, _, caller) {
    // This is a write, so that the home is migrated, its time is witnessed, and an older copy is refused.
    if (await stateOf(store) !== "moved") await store.write(requireNoImport);
    await exportDatabase(site, {
      lastUsed: (rows) => readLastUsed(site.folders.usage, rows),
      write: (text) => sink.write(new TextEncoder().encode(text)),
      async finish(head) {
        const move = await shut(inAnyState, { ...caller, mutation: undefined }, head);
        await store.catchUp();
        const { witness } = await store.read((tx) => tx.clock());
        return { move, witness: witnessFields(witness).join(" ") };
      },
    });
    await sink.sync();
  },
});

export const cancelExport = change({
  brief: "Let a home that was exported answer again",
  input: {},
  async run({ store, inAnyState, endings }: EdgeHome, _, caller) {
    const cancelled = await cancelMove(inAnyState, endings, caller);
    await store.catchUp();
    return cancelled;
  },
});

function stateOf(store: Store<Ledger>): Promise<HomeState> {
  return store.read((tx) => Promise.resolve(tx.state()));
}

async function requireNoImport(tx: CoreTx): Promise<void> {
  if ((await tx.imports.unfinished()).length === 0) return;
  throw new PeppermillError(
    "conflict",
    "An import is not finished, so the home cannot be exported.",
    "Wait for it, or if it was cut off, see `peppermill status`.",
  );
}
