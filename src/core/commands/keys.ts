import { count, Id, Path } from "../../platform/fields.ts";
import { formatInstant, formatOptional } from "../../platform/time.ts";
import { bindKey } from "../import/bind.ts";
import { readPepperFile } from "../import/files.ts";
import { inspect } from "../keys/copies.ts";
import type { Key } from "../keys/key.ts";
import { MOST_COUNTED, referencesOf } from "../keys/references.ts";
import { restoreAllKeys, restoreKey } from "../keys/restore.ts";
import { activateKey, initialize, rotateKey, stageKey } from "../keys/rotate.ts";
import {
  argument,
  type Command,
  command,
  group,
  mutation,
  optional,
  required,
  toggle,
} from "./command.ts";
import type { AdminHome } from "./home.ts";
import { readToken } from "./terminal.ts";

const expectations = {
  expectGeneration: optional(count(0, 1e9), "N", "Go ahead only if this is the active generation"),
  expectKey: optional(Id, "KEY", "Go ahead only if this is the active key"),
};

export function initCommand(home: AdminHome): Command {
  return mutation({
    brief: "Make the database and the first key",
    details: "Running it again changes nothing, or finishes a run that was interrupted.",
    examples: [`${home.program} init`],
    options: {},
    async run(_, caller, out) {
      await home.prepare?.();
      out.record(await initialize(home, caller));
    },
  });
}

export function keyCommands(home: AdminHome): Command {
  const key = `${home.program} key`;
  return group("Rotate, list and restore peppers", {
    rotate: mutation({
      brief: "Make a new key the active one",
      details: "Existing tokens keep working under their own keys.\n" +
        "If it is interrupted, run it again.",
      examples: [`${key} rotate`, `${key} rotate --expect-generation 1`],
      options: expectations,
      async run({ expectGeneration, expectKey }, caller, out) {
        out.record(await rotateKey(home, caller, { expectGeneration, expectKey }));
      },
    }),
    stage: mutation({
      brief: "Make and back up a key, without using it yet",
      examples: [`${key} stage`],
      options: {},
      run: async (_, caller, out) => out.record(await stageKey(home, caller)),
    }),
    activate: mutation({
      brief: "Make the staged key active, and retire the active one",
      examples: [`${key} activate`],
      options: { keyId: argument(optional(Id, "KEY", "Default: the staged key")), ...expectations },
      async run({ keyId, expectGeneration, expectKey }, caller, out) {
        out.record(await activateKey(home, caller, { keyId, expectGeneration, expectKey }));
      },
    }),
    list: command({
      brief: "List the keys, and check their files",
      examples: [`${key} list`],
      options: { all: toggle("Destroyed keys too") },
      async run({ all }, out) {
        const keys = (await home.store.read((tx) => tx.keys.list(all))).map((key) =>
          describe(home, key)
        );
        out.table({ keys }, keys, [
          "keyId",
          "state",
          "generation",
          "keyring",
          "backup",
          "createdAt",
        ]);
      },
    }),
    references: command({
      brief: "Count what still uses a key",
      details: `Each count stops at ${MOST_COUNTED}.`,
      examples: [`${key} references KEY`],
      options: { keyId: argument(required(Id, "KEY", "The key")) },
      async run({ keyId }, out) {
        const { state, credentials, openRollovers, history, lastExpiry } = await home.store.read((
          tx,
        ) => referencesOf(tx, keyId));
        const capped = Math.max(credentials, openRollovers, history) === MOST_COUNTED;
        const lastExpiresAt = formatOptional(lastExpiry);
        out.record({
          keyId,
          state,
          credentials,
          openHandovers: openRollovers,
          history,
          capped,
          lastExpiresAt,
        });
      },
    }),
    restore: mutation({
      brief: "Copy a missing key file back from the backup, or remake its backup",
      details: "Only a file that matches the catalog is copied, and none is ever replaced.",
      examples: [`${key} restore`, `${key} restore KEY`],
      options: { keyId: argument(optional(Id, "KEY", "Default: every key")) },
      async run({ keyId }, caller, out) {
        if (keyId) out.record(await restoreKey(home, caller, keyId));
        else {out.page("keys", await restoreAllKeys(home, caller), [
            "keyId",
            "status",
            "restoredTo",
          ]);}
      },
    }),
    bind: mutation({
      brief: "Give an imported key its material, proven by a token on stdin",
      details: "For a QingLong database that records no digest of the key. If it records one,\n" +
        "run `import qinglong` with `--keyring` instead.",
      examples: [`${key} bind legacy-v1 --file import/owner.pepper < token`],
      options: {
        keyId: argument(required(Id, "KEY", "A key in the state recovery_required")),
        file: required(Path, "FILE", "The QingLong pepper file, in the import folder"),
      },
      async run({ keyId, file }, caller, out) {
        const proof = { token: readToken() };
        out.record(
          await bindKey(home, caller, keyId, readPepperFile(home.importFolder, file), proof),
        );
      },
    }),
  });
}

function describe(home: AdminHome, key: Key) {
  const [keyring, backup] = [inspect(home.keyring, key), inspect(home.backup, key)];
  return {
    keyId: key.keyId,
    state: key.state,
    generation: key.generation,
    digest: key.digest,
    length: keyring.length || null,
    keyring: keyring.condition,
    backup: backup.condition,
    createdAt: formatInstant(key.createdAt),
    activatedAt: formatOptional(key.activatedAt),
    retiredAt: formatOptional(key.retiredAt),
  };
}
