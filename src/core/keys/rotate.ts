/** Rotation: reserve an ID → publish → back up → register as staged → activate. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { randomText } from "../../platform/ids.ts";
import {
  type Caller,
  type Done,
  isReplay,
  mutate,
  type Outcome,
  trustedTime,
} from "../ledger/mutation.ts";
import { findStaged, proveBackup, putCopies } from "./copies.ts";
import { awaitReports, requireDistributed } from "./distribution.ts";
import {
  activateAfter,
  type Copies,
  findKey,
  type Key,
  type KeyHome,
  type KeyTx,
  requireKey,
} from "./key.ts";
import { KEY_BYTES } from "./pepper.ts";
import { requireRoom, usableReservation } from "./room.ts";
import { isWeak } from "./strength.ts";

/** The active pepper. */
export interface Activated {
  keyId: string;
  generation: number;
}

/** What the caller believes is active. Generation 0 means that nothing is. */
export interface Expected {
  expectGeneration?: number;
  expectKey?: string;
}

/** Makes the first pepper, unless one is active. */
export async function initialize(home: KeyHome, caller: Caller): Promise<Done<Activated>> {
  const { own } = await reserve(home, caller, async (tx) => !await findKey(tx, "active"));
  return mutate(home.store, { caller, operation: "init", request: {} }, async (tx, now) => {
    const active = await findKey(tx, "active");
    if (!active) return stageAndActivate(home, tx, now, own);
    proveBackup(home, active);
    return { result: { keyId: active.keyId, generation: active.generation! }, events: [] };
  });
}

/** Makes a pepper that is ready to be activated, unless there is one. */
export async function stageKey(home: KeyHome, caller: Caller): Promise<Done<{ keyId: string }>> {
  const { own } = await reserve(home, caller);
  const mutation = { caller, operation: "key.stage", request: {} };
  return mutate(home.store, mutation, (tx, now) => stage(home, tx, now, own));
}

/** Activates the named pepper, or else the staged one. */
export async function activateKey(
  home: KeyHome,
  caller: Caller,
  request: Expected & { keyId?: string },
): Promise<Done<Activated>> {
  await awaitReports(home);
  return mutate(home.store, { caller, operation: "key.activate", request }, async (tx, now) => {
    const key = request.keyId ? await requireKey(tx, request.keyId) : await findStaged(home, tx);
    if (key?.state === "active") {
      return { result: { keyId: key.keyId, generation: key.generation! }, events: [] };
    }
    await requireExpected(tx, request);
    if (key?.state === "staged") return activate(home, tx, key, now);
    throw new PeppermillError(
      "wrong_state",
      key ? `Pepper ${key.keyId} is ${key.state}, not staged.` : "No pepper is staged.",
      "Run `peppermill key stage`.",
    );
  });
}

/** Stages and activates. Of rotations that start from one generation, one wins. */
export async function rotateKey(
  home: KeyHome,
  caller: Caller,
  request: Expected,
): Promise<Done<Activated>> {
  const seen = await home.store.read((tx) => findKey(tx, "active"));
  const expected = { ...request, expectGeneration: request.expectGeneration ?? generationOf(seen) };
  const isWanted = (tx: KeyTx) => requireExpected(tx, expected).then(() => true);
  const hasGates = async (tx: KeyTx) => !!(await tx.gates?.())?.length;
  const { replays, own } = await reserve(home, caller, isWanted);
  if (!replays && await home.store.read(hasGates)) {
    // Gates can report only a pepper that is in the catalog, so staging commits on its own.
    const staging = { caller: { ...caller, mutation: undefined }, operation: "key.stage", request };
    await mutate(home.store, staging, async (tx, now) => {
      await requireExpected(tx, expected);
      return stage(home, tx, now, own);
    });
    await awaitReports(home);
  }
  return mutate(home.store, { caller, operation: "key.rotate", request }, async (tx, now) => {
    await requireExpected(tx, expected);
    return stageAndActivate(home, tx, now, own);
  });
}

/**
 * Commits the next pepper's ID before any file has it. After a crash, that tells a file which this
 * catalog asked for from one that merely lies in the folder. An ID whose files a crash has spoilt
 * is passed over, because no file is ever replaced. `own` is the ID, if this run reserved one.
 */
function reserve(
  home: KeyHome,
  caller: Caller,
  isWanted: (tx: KeyTx) => Promise<boolean> = () => Promise.resolve(true),
): Promise<{ replays: boolean; own?: string }> {
  return home.store.write(async (tx) => {
    if (await isReplay(tx, caller)) return { replays: true };
    if (!await isWanted(tx) || await findStaged(home, tx)) return { replays: false };
    if (usableReservation(home, await tx.keys.reserved())) return { replays: false };
    await trustedTime(tx);
    await requireRoom(home, tx);
    const own = `k${randomText(9).toLowerCase()}`;
    await tx.keys.reserve(own);
    return { replays: false, own };
  });
}

async function stage(
  copies: Copies,
  tx: KeyTx,
  now: number,
  own?: string,
): Promise<Outcome<{ keyId: string }>> {
  const staged = await findStaged(copies, tx);
  if (staged) return { result: { keyId: staged.keyId }, events: [] };
  const keyId = usableReservation(copies, await tx.keys.reserved(), own);
  if (!keyId) throw new PeppermillError("conflict", "Another process used the new pepper first.");
  await requireRoom(copies, tx);

  // A crash from here to the commit leaves files that no token depends on. The next run uses them.
  const material = copies.keyring.read(keyId) ?? copies.backup.read(keyId) ??
    crypto.getRandomValues(new Uint8Array(KEY_BYTES));
  const proofs = putCopies(copies, keyId, material);
  await tx.keys.add({ keyId, state: "staged", ...proofs, createdAt: now });
  return { result: { keyId }, events: [{ action: "key.stage", keyId, detail: proofs }] };
}

/** Makes a staged pepper active, and retires the one that was. */
export async function activate(
  copies: Copies,
  tx: KeyTx,
  { keyId, digest }: Pick<Key, "keyId" | "digest">,
  now: number,
): Promise<Outcome<Activated>> {
  if (isWeak({ digest })) {
    throw new PeppermillError(
      "wrong_state",
      `Pepper ${keyId} is empty or all zero, so it cannot become active.`,
      "Run `peppermill key rotate` for a sound one.",
    );
  }
  const previous = await findKey(tx, "active");
  if (previous) await requireDistributed(tx, keyId);
  const proofs = { digest: digest!, backupProof: proveBackup(copies, { keyId, digest }) };
  const generation = await activateAfter(tx, previous, { keyId, ...proofs, at: now });
  const retirement = previous ? [{ action: "key.retire", keyId: previous.keyId }] : [];
  return {
    result: { keyId, generation },
    events: [{ action: "key.activate", keyId, detail: { generation } }, ...retirement],
  };
}

async function stageAndActivate(
  copies: Copies,
  tx: KeyTx,
  now: number,
  own?: string,
): Promise<Outcome<Activated>> {
  const staged = await stage(copies, tx, now, own);
  const activated = await activate(copies, tx, await requireKey(tx, staged.result.keyId), now);
  return { result: activated.result, events: [...staged.events, ...activated.events] };
}

async function requireExpected(
  tx: KeyTx,
  { expectGeneration, expectKey }: Expected,
): Promise<void> {
  const active = await findKey(tx, "active");
  const generation = generationOf(active);
  const sameGeneration = generation === (expectGeneration ?? generation);
  if (sameGeneration && active?.keyId === (expectKey ?? active?.keyId)) return;
  throw new PeppermillError(
    "conflict",
    `The active pepper is ${
      active?.keyId ?? "none"
    }, generation ${generation}, not the expected one.`,
    "Another rotation came first. See `peppermill key list`.",
  );
}

function generationOf(active: Key | undefined): number {
  return active?.generation ?? 0;
}
