/** The commands that only an edge home has: `backup`, `restore` and `export`. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { writeAll } from "../../platform/files.ts";
import type { EdgeSite } from "../../site/site.ts";
import { cancelMove, shut } from "../endings/move.ts";
import { lastRestore, restore, type Restored, type RestoreRequest } from "../endings/restore.ts";
import { readLastUsed } from "../files/last_used.ts";
import { notServing } from "../ledger/home_state.ts";
import type { Caller, Done } from "../ledger/mutation.ts";
import { corePorts, type CoreTx } from "../sql/ports.ts";
import { witnessFields } from "../sql/witness.ts";
import { backUpDatabase, digestOfBackup, occupied, restoreDatabase } from "../sqlite/backup.ts";
import { exportDatabase } from "../sqlite/export.ts";
import { databasePath } from "../sqlite/open.ts";
import { command, misuse, mutation, toggle } from "./command.ts";
import type { AdminHome } from "./home.ts";
import type { Routes } from "./program.ts";
import { edgeRestoreCommand } from "./restore.ts";
import { syncStdout, write } from "./terminal.ts";

export function backupCommands(home: AdminHome, site: EdgeSite): Routes {
  async function restoreBackup(
    pieces: Iterable<Uint8Array>,
    caller: Caller,
    request: RestoreRequest,
  ): Promise<Done<Restored>> {
    const restored = await restoreDatabase(
      site,
      pieces,
      corePorts,
      ({ store, digest, format }) =>
        restore({ ...home, store }, caller, {
          ...request,
          backup: digest,
          fromFormat1: format === 1,
        }),
    );
    if (restored) return restored;
    // The database may be the work of this very command, cut off before it could report.
    const earlier = await lastRestore(home.inAnyState).catch(() => undefined);
    if (earlier && earlier.backup === await digestOfBackup(site, pieces)) return earlier.done;
    throw occupied(databasePath(site), site);
  }

  async function exportHome(caller: Caller): Promise<void> {
    // A write, so that the home is migrated, its time is witnessed, and an older copy is refused.
    const moved = await home.store.read((tx) => Promise.resolve(tx.state() === "moved"));
    if (!moved) await home.store.write(requireNoImport);
    await exportDatabase(site, {
      lastUsed: (rows) => readLastUsed(site.folders.usage, rows),
      write: (text) => write(Deno.stdout, text),
      async finish(head) {
        const move = await shut(home.inAnyState, caller, head);
        await home.store.catchUp();
        const { witness } = await home.store.read((tx) => tx.clock());
        return { move, witness: witnessFields(witness).join(" ") };
      },
    });
    await syncStdout();
  }

  return {
    backup: () =>
      command({
        brief: "Write a consistent copy of the database to stdout",
        details:
          "The copy is checked first, and holds no pepper and no token. The gate can keep\n" +
          "running. Write it to a new file, so that a failure cannot cost the last good one.",
        examples: ["peppermill backup > backup.new && mv backup.new peppermill.backup"],
        options: {},
        async run() {
          if (Deno.stdout.isTerminal()) {
            throw misuse("The backup is binary. Redirect it to a file.");
          }
          await home.store.read((tx) => Promise.resolve(requireCurrent(tx)));
          await backUpDatabase(site, (piece) => writeAll(Deno.stdout, piece));
          await syncStdout();
        },
      }),
    restore: () => edgeRestoreCommand(home, restoreBackup),
    export: () =>
      mutation({
        brief: "Move the home to a cluster: write all but its keys to stdout, and shut it",
        details:
          "From the export's last line on, the home's gate answers 503 and its changes are\n" +
          "refused. If the import fails, run both again, or take the home back with --cancel.",
        examples: ["peppermill export | peppermill-setup import", "peppermill export --cancel"],
        options: { cancel: toggle("Write nothing, and let the home answer again") },
        async run({ cancel }, caller, out) {
          if (cancel) {
            const cancelled = await cancelMove(home.inAnyState, home.endings, caller);
            await home.store.catchUp();
            return out.record(cancelled);
          }
          if (Deno.stdout.isTerminal()) {
            throw misuse("Pipe the export into `peppermill-setup import`.");
          }
          await exportHome({ ...caller, mutation: undefined });
          out.note(
            "This home is shut. If the import fails, `peppermill export --cancel` opens it again.",
          );
        },
      }),
  };
}

async function requireNoImport(tx: CoreTx): Promise<void> {
  if ((await tx.imports.unfinished()).length === 0) return;
  throw new PeppermillError(
    "conflict",
    "An import is not finished, so the home cannot be exported.",
    "Wait for it, or if it was cut off, see `peppermill status`.",
  );
}

/** A backup of an older copy must not take the place of a good one. */
function requireCurrent(tx: CoreTx): void {
  if (tx.state() === "rewound") throw notServing("rewound");
}
