import { PeppermillError } from "../../platform/errors.ts";
import { forEachItem, type Page } from "../../platform/page.ts";
import { bestTime, type Caller, type Done, mutate, step } from "../ledger/mutation.ts";
import { inspect, putCopies } from "./copies.ts";
import { drainAdvice } from "./drain_commands.ts";
import { type Copies, type Key, type KeyHome, requireKey, type Role, ROLES } from "./key.ts";
import { readMaterial } from "./pepper.ts";

export interface Restored {
  keyId: string;
  /** The folder that lacked the pepper, if one did. */
  restoredTo: Role | null;
}

/** Copies a pepper into the folder that lacks it, from the folder that has it as recorded. */
export function restoreKey(home: KeyHome, caller: Caller, keyId: string): Promise<Done<Restored>> {
  const mutation = { caller, operation: "key.restore", request: { keyId } };
  return mutate(home.store, mutation, async (tx) => {
    const key = await requireKey(tx, keyId);
    if (!hasMaterial(key)) {
      throw new PeppermillError(
        "wrong_state",
        `Pepper ${keyId} is ${key.state}, and cannot be restored.`,
        key.state === "recovery_required" ? `Run \`peppermill key bind ${keyId}\`.` : null,
      );
    }
    const from = goodCopy(home, key);
    if (!from) {
      throw new PeppermillError(
        "key_unavailable",
        `Neither ${home.keyring.path} nor ${home.backup.path} holds pepper ${keyId} as recorded.`,
        adviceForLost(key),
      );
    }
    const to = ROLES.find((role) => inspect(home[role], key).condition === "missing") ?? null;
    // This runs even if both files are there, because a crash may have left one of them unsynced.
    putCopies(home, keyId, readMaterial(home[from], key));
    const events = to ? [{ action: "key.restore", keyId, detail: { to } }] : [];
    return { result: { keyId, restoredTo: to }, events };
  }, bestTime);
}

export async function restoreAllKeys(home: KeyHome, caller: Caller): Promise<Page<Done<Restored>>> {
  const keys = await home.store.read((tx) => tx.keys.list());
  const ids = keys.filter(hasMaterial).map(({ keyId }) => keyId);
  return forEachItem(ids, (keyId) => restoreKey(home, step(caller, keyId), keyId));
}

/** Whether the catalog expects this pepper to have its two files. */
export function hasMaterial({ state }: Key): boolean {
  return state === "staged" || state === "active" || state === "retired";
}

/** A folder that holds the pepper as recorded. A file that cannot be read is an error, not a loss. */
export function goodCopy(copies: Copies, key: Pick<Key, "keyId" | "digest">): Role | undefined {
  const seen = ROLES.map((role) => ({ role, ...inspect(copies[role], key) }));
  const good = seen.find(({ condition }) => condition === "ok");
  const fault = seen.find(({ fault }) => fault)?.fault;
  if (!good && fault) throw fault;
  return good?.role;
}

/** What to do about a pepper that has no good copy left. */
function adviceForLost({ keyId, state }: Key): string {
  const found = `If there is another copy, put it in the backup folder and run ` +
    `\`peppermill key restore ${keyId}\`. Otherwise`;
  if (state === "staged") return `${found} run \`peppermill-gc discard ${keyId}\`.`;
  return `${found}${state === "active" ? " run `peppermill key rotate`; then" : ""} ` +
    `\`peppermill credential list --key ${keyId}\` shows the credentials that died, ` +
    `${drainAdvice(keyId)} replaces them, and ` +
    `\`peppermill-gc discard ${keyId} --lost\` writes the pepper off.`;
}
