import { readPieces, writeAll } from "../core/files.ts";
import type { Store } from "../core/mutation.ts";
import type { Copies, KeyTx } from "../keys/key.ts";
import { acceptRestored, type Reconciled } from "../keys/reconcile.ts";
import { command, misuse, mutation, toggle } from "./command.ts";
import type { Routes } from "./program.ts";
import { write } from "./terminal.ts";

export interface DatabaseCopier {
  backUp(write: (piece: Uint8Array) => void): Promise<void>;
  /** Lines of JSON. */
  export(): Iterable<string[]>;
  restore<T>(pieces: Iterable<Uint8Array>, accept: (store: Store<KeyTx>) => Promise<T>): Promise<T>;
}

export function backupCommands(copies: Copies, database: DatabaseCopier): Routes {
  return {
    backup: () =>
      command({
        brief: "Write a consistent copy of the database to stdout",
        details: "The copy holds no pepper and no token. The gate can keep running.",
        examples: ["peppermill backup > peppermill.backup"],
        options: {},
        run() {
          if (Deno.stdout.isTerminal()) {
            throw misuse("The backup is binary. Redirect it to a file.");
          }
          return database.backUp((piece) => writeAll(Deno.stdout, piece));
        },
      }),
    restore: () =>
      mutation({
        brief: "Put the backup on stdin in the place of a lost database",
        details:
          "It never overwrites a database. Every change after the backup is undone,\nrevocations too.",
        examples: ["peppermill restore < peppermill.backup"],
        options: { withoutKeys: toggle("Restore even if none of its keys can be found") },
        async run({ withoutKeys }, caller, out) {
          if (Deno.stdin.isTerminal()) throw misuse("Give the backup on standard input.");
          const restored = await database.restore(
            readPieces(Deno.stdin),
            (store) => acceptRestored({ ...copies, store }, caller, { withoutKeys }),
          );
          out.record(restored, consequences(restored));
        },
      }),
    export: () =>
      command({
        brief: "Write the whole home but its keys to stdout, to move it into a cluster",
        examples: ["peppermill export | peppermill-setup import"],
        options: {},
        run() {
          for (const lines of database.export()) {
            write(Deno.stdout, lines.map((line) => `${line}\n`).join(""));
          }
        },
      }),
  };
}

function consequences({ asOf, missingKeys, unknownKeys }: Reconciled): string {
  return [
    `The database is back at ${asOf}. Tokens issued since then no longer work, and tokens ` +
    "revoked since then work again: revoke them anew.",
    missingKeys.length > 0 &&
    `The keyring lacks ${missingKeys.join(", ")}: run \`peppermill key restore\`.`,
    unknownKeys.length > 0 &&
    `Keys made since then (${unknownKeys.join(", ")}) are not used. A newer backup would ` +
      "need them: only if there is none, run `peppermill key rotate` and `peppermill-gc discard`.",
  ].filter(Boolean).join("\n");
}
