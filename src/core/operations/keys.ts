/** The operations on peppers, other than their destruction. @module */
import { count, Id } from "../../platform/fields.ts";
import { formatInstant, formatOptional } from "../../platform/time.ts";
import { inspect } from "../keys/copies.ts";
import type { Copies, Key, KeyHome } from "../keys/key.ts";
import { MOST_REFERENCES, referencesOf } from "../keys/references.ts";
import { restoreAllKeys, restoreKey } from "../keys/restore.ts";
import { activateKey, initialize, rotateKey, stageKey } from "../keys/rotate.ts";
import type { AdminHome } from "./home.ts";
import { change, operation } from "./operation.ts";
import { optional, required, toggle } from "./parameter.ts";

const keyId = required(Id, "KEY", "The pepper");
const expectations = {
  expectGeneration: optional(count(0, 1e9), "N", "Go ahead only if this is the active generation"),
  expectKey: optional(Id, "KEY", "Go ahead only if this is the active pepper"),
};

export const init = change({
  brief: "Make the database and the first pepper",
  input: {},
  async run(home: KeyHome & Pick<AdminHome, "prepare">, _, caller) {
    await home.prepare?.();
    return initialize(home, caller);
  },
});

export const rotatePepper = change({
  brief: "Make a new pepper the active one",
  input: expectations,
  run: (home: KeyHome, expected, caller) => rotateKey(home, caller, expected),
});

export const stagePepper = change({
  brief: "Make and back up a pepper, without using it yet",
  input: {},
  run: (home: KeyHome, _, caller) => stageKey(home, caller),
});

export const activatePepper = change({
  brief: "Make the staged pepper active, and retire the active one",
  input: { keyId: optional(Id, "KEY", "Default: the staged pepper"), ...expectations },
  run: (home: KeyHome, input, caller) => activateKey(home, caller, input),
});

export const restorePepper = change({
  brief: "Copy a missing pepper back from the backup, or remake its backup",
  input: { keyId },
  run: (home: KeyHome, { keyId }, caller) => restoreKey(home, caller, keyId),
});

export const restorePeppers = change({
  brief: "Restore each pepper that lacks a copy",
  input: {},
  run: (home: KeyHome, _, caller) => restoreAllKeys(home, caller),
});

export const listPeppers = operation({
  brief: "List the peppers, and check their files",
  input: { all: toggle("Destroyed peppers too") },
  async run(home: KeyHome, { all }) {
    const keys = await home.store.read((tx) => tx.keys.list(all));
    return { keys: keys.map((key) => viewOf(home, key)) };
  },
});

export const countReferences = operation({
  brief: "Count what still uses a pepper",
  input: { keyId },
  async run({ store }: Pick<AdminHome, "store">, { keyId }) {
    const found = await store.read((tx) => referencesOf(tx, keyId));
    const { state, credentials, openRollovers, history } = found;
    return {
      keyId,
      state,
      credentials,
      openHandovers: openRollovers,
      history,
      capped: Math.max(credentials, openRollovers, history) === MOST_REFERENCES,
      lastExpiresAt: formatOptional(found.lastExpiry),
    };
  },
});

function viewOf(copies: Copies, key: Key) {
  const [keyring, backup] = [inspect(copies.keyring, key), inspect(copies.backup, key)];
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
