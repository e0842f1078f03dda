import * as v from "valibot";
import { PeppermillError } from "../../platform/errors.ts";
import { Label, oneOf, Path } from "../../platform/fields.ts";
import { streamLines } from "../../platform/lines.ts";
import { forEachItem } from "../../platform/page.ts";
import { Scopes } from "../credentials/fields.ts";
import { bindKey } from "../import/bind.ts";
import { pepperPath, readPepperFile, requireFile } from "../import/files.ts";
import { KEYS_ARE } from "../import/lookalikes.ts";
import { importQingLong, type Source } from "../import/qinglong.ts";
import { cleanUpImports } from "../import/unfinished.ts";
import { requireLog } from "../import/wal.ts";
import { type Caller, step } from "../ledger/mutation.ts";
import {
  type Command,
  command,
  group,
  misuse,
  mutation,
  optional,
  repeated,
  required,
  toggle,
} from "./command.ts";
import type { AdminHome } from "./home.ts";
import { write } from "./terminal.ts";

export function importCommands(
  home: AdminHome,
  openQingLong: (path: string) => Source & Disposable,
): Command {
  return group("Bring in keys that another system issued", {
    keys: mutation({
      brief: "Import API keys, or their SHA-256, from CSV or JSON Lines on stdin",
      details:
        "The fields are subject, and key or sha256; and if wanted name, scopes, rate and expires\n" +
        "(default: never). It imports all rows or none, and is safe to repeat.",
      examples: [
        `${home.program} import keys --dry-run < keys.csv`,
        `${home.program} import keys --ignore created_at < keys.csv`,
      ],
      options: {
        dryRun: toggle("Check everything, and change nothing"),
        ignore: repeated(v.array(Label), "COLUMN", "A column that does not matter"),
        keysAre: optional(
          oneOf(KEYS_ARE),
          "KIND",
          "What the column key holds, where it looks like hashes: plain or sha256",
        ),
      },
      async run({ dryRun, ignore, keysAre }, caller, out) {
        // Loaded here, because the CSV parser would add a tenth to the start of every command.
        const { readTable } = await import("../import/table.ts");
        const { importKeys } = await import("../import/keys.ts");
        if (Deno.stdin.isTerminal()) throw misuse("Give the keys on standard input.");
        const table = readTable(streamLines(Deno.stdin.readable), ignore);
        const show = (text: string) =>
          void (Deno.stderr.isTerminal() && write(Deno.stderr, `\r\x1b[K${text}`));
        const progress = (rows: number) => show(`${rows} rows`);
        out.record(
          await importKeys(home, caller, table, { dryRun, keysAre, progress }).finally(() =>
            show("")
          ),
        );
      },
    }),
    qinglong: mutation({
      brief: "Import the valid credentials of a QingLong 3 database",
      details:
        "They answer unavailable until their keys are bound: by --keyring where the database\n" +
        "records a key's digest, and otherwise by `key bind`.",
      examples: [
        `${home.program} import qinglong --database import/ql.db --keyring import/keyring`,
      ],
      options: {
        database: required(Path, "FILE", "The database, in the import folder"),
        keyring: optional(Path, "DIR", "Its keyring, in the import folder"),
        scope: repeated(Scopes, "SCOPE", "A scope to give every imported credential"),
        closedCleanly: toggle("QingLong had shut down before the copy, so no -wal file is missing"),
      },
      async run({ database, keyring, scope, closedCleanly }, caller, out) {
        requireFile(home.importFolder, database);
        if (!closedCleanly) requireLog(home.importFolder, database);
        using source = openQingLong(database);
        await home.prepare?.();
        const imported = await importQingLong(home.store, caller, source, scope);
        if (keyring) await bindRecorded(home, caller, source, keyring);
        const unboundKeys = await findUnbound(home);
        out.record(
          { ...imported, unboundKeys },
          unboundKeys.length > 0 && "The credentials of unbound keys answer unavailable. " +
              unboundKeys.map((keyId) =>
                source.keyDigests.has(keyId)
                  ? `For ${keyId}, run this again with \`--keyring\`.`
                  : `Run \`${home.program} key bind ${keyId} --file FILE < TOKEN\`.`
              ).join(" "),
        );
      },
    }),
    cleanup: command({
      brief: "Finish the imports that were cut off",
      details:
        "It deletes the hidden rows of one that had not committed, and writes the missing audit\n" +
        "events of one that had. One that is still running is left alone.",
      examples: [`${home.program} import cleanup`],
      options: {},
      run: async (_, out) => out.record(await cleanUpImports(home.store)),
    }),
  });
}

async function findUnbound(home: AdminHome): Promise<string[]> {
  const keys = await home.store.read((tx) => tx.keys.list());
  return keys.filter(({ state }) => state === "recovery_required").map(({ keyId }) => keyId);
}

/** Binds each key whose digest the source records. One that fails does not hold up the others. */
async function bindRecorded(
  home: AdminHome,
  caller: Caller,
  source: Source,
  keyring: string,
): Promise<void> {
  const unbound = await findUnbound(home);
  const { failed } = await forEachItem(
    [...source.keyDigests.keys()].filter((keyId) => unbound.includes(keyId)),
    (keyId) => {
      const material = readPepperFile(home.importFolder, pepperPath(keyring, keyId));
      return bindKey(home, step(caller, keyId), keyId, material, {
        digest: source.keyDigests.get(keyId)!,
      });
    },
  );
  if (failed.length === 0) return;
  throw new PeppermillError(
    failed[0].code,
    failed.map(({ id, message }) => `Key ${id} is imported and not bound: ${message}`).join("\n"),
    failed[0].hint,
  );
}
