/** Which peppers may be destroyed, and how. Nothing but a GC may import this. @module */
import { explain, PeppermillError } from "../../platform/errors.ts";
import { SET_OR_CONFIRM } from "../ledger/clock.ts";
import { destroy, type DestructionTx, type Plan } from "../ledger/destruction.ts";
import { type Caller, type Done, trustedTime } from "../ledger/mutation.ts";
import { keysOnDisk, proveBackup } from "./copies.ts";
import { drainAdvice, drainCommand } from "./drain_commands.ts";
import {
  findKey,
  type Key,
  type KeyFolder,
  type KeyHome,
  requireKey,
  type Role,
  ROLES,
} from "./key.ts";
import type { ReferenceTx } from "./references.ts";
import { goodCopy } from "./restore.ts";
import {
  type Blocker,
  blockersOf,
  CONFIRM_CLOCK,
  describeBlockers,
  policyDigest,
  type Retention,
} from "./retention.ts";

export interface Shredder {
  /** Unlinks the pepper's file if it is there, and syncs the folder. */
  erase(folder: KeyFolder, keyId: string): void;
}

export type GcTx = ReferenceTx & DestructionTx;

export interface GcHome<Tx = GcTx> extends KeyHome<Tx> {
  shredder: Shredder;
}

/** The terms of `destroyKey` begin with this. */
const RETENTION = "retention:";

type Destroyed = Done<{ keyId: string; proof: string }>;

/** Destroys a retired pepper that nothing needs any more. */
export function destroyKey(
  home: GcHome,
  caller: Caller,
  keyId: string,
  retention: Retention,
): Promise<Destroyed> {
  return destroy(home.store, caller, {
    ...erasure(home, keyId),
    operation: "key.destroy",
    terms: RETENTION + policyDigest(retention),
    async permit(tx) {
      const key = await requireKey(tx, keyId);
      refuse(keyId, await whyNotDestroy(tx, key, retention));
      proveBackup(home, key);
      await checkActiveKey(home, tx);
    },
  });
}

/** Everything that `destroyKey` would stop at now. Changes nothing. */
export function previewDestruction(
  home: GcHome,
  keyId: string,
  retention: Retention,
): Promise<Blocker[]> {
  return home.store.read(async (tx) => {
    const key = await requireKey(tx, keyId);
    if (await tx.destructions.get(keyId)) return [];
    await trustedTime(tx);
    const blockers = await whyNotDestroy(tx, key, retention);
    const open = await tx.destructions.open();
    if (open) blockers.push(blocker(`the destruction of pepper ${open.keyId} is not finished`));
    for (const check of [() => proveBackup(home, key), () => checkActiveKey(home, tx)]) {
      try {
        await check();
      } catch (error) {
        const { message, hint } = explain(error);
        blockers.push(blocker(message, hint));
      }
    }
    return blockers;
  });
}

/**
 * Removes material that no token depends on: a staged pepper, an unbound import, or files that the
 * catalog does not know. With `lost`, writes off a retired pepper that has no good copy left. It also
 * finishes a destruction that is already decided, on the terms of that decision.
 */
export async function discardKey(
  home: GcHome,
  caller: Caller,
  keyId: string,
  lost: boolean,
): Promise<Destroyed> {
  const decided = await home.store.read((tx) => tx.destructions.get(keyId));
  const terms = decided?.terms ?? (lost ? "lost" : "unused");
  return destroy(home.store, caller, {
    ...erasure(home, keyId),
    operation: terms.startsWith(RETENTION) ? "key.destroy" : "key.discard",
    terms,
    async permit(tx, now) {
      await checkActiveKey(home, tx);
      if (!await tx.keys.get(keyId) && keysOnDisk(home).includes(keyId)) {
        const unknown = { digest: null, backupProof: null, createdAt: now };
        await tx.keys.add({ keyId, state: "recovery_required", ...unknown });
      }
      const key = await requireKey(tx, keyId);
      if (key.state === "active") refuse(keyId, [blocker("it is active", "peppermill key rotate")]);
      if (key.state === "retired" && (!lost || goodCopy(home, key))) {
        refuse(keyId, [blocker("it is retired, and not lost", `peppermill-gc key ${keyId}`)]);
      }
      refuse(keyId, await blockersOf(tx, key));
    },
  });
}

function erasure(home: GcHome, keyId: string): Pick<Plan<GcTx>, "keyId" | "places" | "erase"> {
  return {
    keyId,
    places: ROLES,
    // Every change to these folders is made under the database's write lock.
    erase: (place) =>
      home.store.write(async (tx) => {
        const folder = home[place as Role];
        // This also shows that the folder is the real one, and not an empty mount point.
        await checkActiveKey(home, tx);
        home.shredder.erase(folder, keyId);
        if (!folder.list().includes(keyId)) return;
        throw new PeppermillError("io_error", `Pepper ${keyId} is still in ${folder.path}.`);
      }),
  };
}

async function checkActiveKey(home: GcHome, tx: GcTx): Promise<void> {
  const active = await findKey(tx, "active");
  if (active) proveBackup(home, active);
}

async function whyNotDestroy(tx: GcTx, key: Key, retention: Retention): Promise<Blocker[]> {
  const { keyId, state } = key;
  if (state === "retired") return await blockersOf(tx, key, retention);
  const fix = state === "active" ? "peppermill key rotate" : `peppermill-gc discard ${keyId}`;
  return [blocker(`it is ${state}, not retired`, fix)];
}

function blocker(reason: string, fix: string | null = null): Blocker {
  return { reason, until: null, fix };
}

function refuse(keyId: string, blockers: Blocker[]): void {
  if (blockers.length === 0) return;

  const fixes = blockers.flatMap(({ fix }) =>
    fix === drainCommand(keyId) ? drainAdvice(keyId) : fix ? `\`${fix}\`` : []
  );
  const hint = fixes.length > 0 ? `Run ${fixes.join(" and ")}.` : "Run it again then.";
  throw new PeppermillError(
    "key_in_use",
    `Pepper ${keyId} cannot go: ${describeBlockers(blockers)}.`,
    blockers[0].fix === CONFIRM_CLOCK ? SET_OR_CONFIRM : hint,
  );
}
