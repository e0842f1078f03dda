/** The operations that bring in what another system issued. @module */
import * as v from "valibot";
import { PeppermillError } from "../../platform/errors.ts";
import { Id, Label, oneOf, Path } from "../../platform/fields.ts";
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
import { openQingLong } from "../sqlite/qinglong.ts";
import type { AdminHome } from "./home.ts";
import { change, operation } from "./operation.ts";
import { optional, repeated, required, toggle, token } from "./parameter.ts";

/** A table of API keys, which is too large to be a parameter. */
export interface KeyTable {
  bytes: ReadableStream<Uint8Array>;
  /** Learns how many rows have been read. */
  progress(rows: number): void;
}

export const importApiKeys = change({
  brief: "Import API keys, or their SHA-256, from CSV or JSON Lines on stdin",
  input: {
    dryRun: toggle("Check everything, and change nothing"),
    ignore: repeated(v.array(Label), "COLUMN", "A column that does not matter"),
    keysAre: optional(
      oneOf(KEYS_ARE),
      "KIND",
      "What the column key holds, where it looks like hashes: plain or sha256",
    ),
  },
  async run(home: AdminHome & { table: KeyTable }, { dryRun, ignore, keysAre }, caller) {
    // These are loaded late, because the CSV parser would add a tenth to the start of every command.
    const { readTable } = await import("../import/table.ts");
    const { importKeys } = await import("../import/keys.ts");
    const table = readTable(streamLines(home.table.bytes), ignore);
    return importKeys(home, caller, table, { dryRun, keysAre, progress: home.table.progress });
  },
});

export const importFromQingLong = change({
  brief: "Import the valid credentials of a QingLong 3 database",
  input: {
    database: required(Path, "FILE", "The database, in the import folder"),
    keyring: optional(Path, "DIR", "Its keyring, in the import folder"),
    scopes: repeated(Scopes, "SCOPE", "A scope to give every imported credential", "scope"),
    closedCleanly: toggle("QingLong had shut down before the copy, so no -wal file is missing"),
  },
  async run(home: AdminHome, { database, keyring, scopes, closedCleanly }, caller) {
    requireFile(home.importFolder, database);
    if (!closedCleanly) requireLog(home.importFolder, database);
    using source = openQingLong(database);
    await home.prepare?.();
    const imported = await importQingLong(home.store, caller, source, scopes);
    if (keyring) await bindRecorded(home, caller, source, keyring);
    const unboundKeys = await findUnbound(home);
    const steps = unboundKeys.map((keyId) =>
      source.keyDigests.has(keyId)
        ? `For ${keyId}, run this again with \`--keyring\`.`
        : `Run \`${home.program} key bind ${keyId} --file FILE < TOKEN\`.`
    );
    const hint = steps.length > 0
      ? `The credentials of unbound peppers answer unavailable. ${steps.join(" ")}`
      : undefined;
    return { ...imported, unboundKeys, hint };
  },
});

export const bindPepper = change({
  brief: "Give an imported pepper its material, proven by a token on stdin",
  input: {
    keyId: required(Id, "KEY", "A pepper in the state recovery_required"),
    file: required(Path, "FILE", "The QingLong pepper file, in the import folder"),
    token: token("A token that was issued under this pepper"),
  },
  run: (home: AdminHome, { keyId, file, token }, caller) =>
    bindKey(home, caller, keyId, readPepperFile(home.importFolder, file), { token }),
});

export const finishImports = operation({
  brief: "Finish the imports that were cut off",
  input: {},
  run: ({ store }: Pick<AdminHome, "store">) => cleanUpImports(store),
});

async function findUnbound(home: AdminHome): Promise<string[]> {
  const keys = await home.store.read((tx) => tx.keys.list());
  return keys.filter(({ state }) => state === "recovery_required").map(({ keyId }) => keyId);
}

/** Binds each pepper whose digest the source records. One that fails does not hold up the others. */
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
    failed.map(({ id, message }) => `Pepper ${id} is imported and not bound: ${message}`).join(
      "\n",
    ),
    failed[0].hint,
  );
}
