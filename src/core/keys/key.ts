/** What a pepper is (`Key` in code and commands), and the ports to the catalog and the files. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { shorten } from "../../platform/fields.ts";
import type { Ledger, Store } from "../ledger/mutation.ts";

export const MOST_KEYS = 8;

/**
 * recovery_required → staged → active → retired → destroying → destroyed. Only active and retired
 * peppers verify tokens. A destroyed pepper keeps its row, so that its ID is never used again.
 */
export type KeyState =
  | "recovery_required"
  | "staged"
  | "active"
  | "retired"
  | "destroying"
  | "destroyed";

export interface Key {
  keyId: string;
  state: KeyState;
  /** The digest of the material. Null until an imported pepper is bound. */
  digest: string | null;
  backupProof: string | null;
  /** Which activation made it active, counting from 1. */
  generation: number | null;
  createdAt: number;
  activatedAt: number | null;
  retiredAt: number | null;
}

/** The fact that a pepper became active. The store retires the previous pepper with it. */
export interface Activation {
  generation: number;
  keyId: string;
  previousKeyId: string | null;
  digest: string;
  backupProof: string;
  at: number;
}

export interface Catalog {
  get(keyId: string): Promise<Key | undefined>;
  /** Oldest first; destroyed peppers only if asked for. */
  list(destroyed?: boolean): Promise<Key[]>;
  add(key: Pick<Key, "keyId" | "state" | "digest" | "backupProof" | "createdAt">): Promise<void>;
  /** Refused unless the previous pepper, the generation and both digests are the catalog's. */
  activate(activation: Activation): Promise<void>;
  /** The IDs that were reserved for a next pepper and are not in the catalog, in a fixed order. */
  reserved(): Promise<string[]>;
  reserve(keyId: string): Promise<void>;
}

export interface KeyReader {
  readonly path: string;
  /** The material, or undefined if there is no such file. Throws if the file is unsafe. */
  read(keyId: string): Uint8Array | undefined;
}

export interface KeyFolder extends KeyReader {
  list(): string[];
  /** Where the file lives, to tell a copy from a link. */
  locate(keyId: string): { device: number; inode: number };
  /** Publishes durably, and never replaces. Call it inside a write transaction. */
  put(keyId: string, material: Uint8Array): void;
}

export const ROLES = ["keyring", "backup"] as const;
export type Role = typeof ROLES[number];
export type Copies = Record<Role, KeyFolder>;

/** What a running gate last said of itself. */
export interface GateReport {
  name: string;
  /** The peppers whose files it has, as the catalog recorded them. */
  keyIds: string[];
}

export interface KeyTx extends Ledger {
  keys: Catalog;
  /** The gates that are running. Only a cluster's gates report. */
  gates?(): Promise<GateReport[]>;
}

export interface KeyHome<Tx = KeyTx> extends Copies {
  store: Store<Tx>;
}

export async function findKey(tx: KeyTx, state: KeyState): Promise<Key | undefined> {
  return (await tx.keys.list()).find((key) => key.state === state);
}

export async function requireKey(tx: KeyTx, keyId: string): Promise<Key> {
  const key = await tx.keys.get(keyId);
  if (key) return key;
  throw new PeppermillError(
    "not_found",
    `There is no pepper ${shorten(keyId)}.`,
    "See `peppermill key list`.",
  );
}

export async function requireActiveKey(tx: KeyTx): Promise<Key> {
  return activeOf(await tx.keys.list());
}

/** Records a pepper as active in the place of `previous`, and gives its generation. */
export async function activateAfter(
  tx: KeyTx,
  previous: Key | undefined,
  next: Omit<Activation, "generation" | "previousKeyId">,
): Promise<number> {
  const generation = (previous?.generation ?? 0) + 1;
  await tx.keys.activate({ ...next, generation, previousKeyId: previous?.keyId ?? null });
  return generation;
}

export function activeOf<K extends Pick<Key, "state">>(keys: K[]): K {
  const active = keys.find(({ state }) => state === "active");
  if (active) return active;
  throw new PeppermillError("not_initialized", "No pepper is active.", "Run `peppermill init`.");
}
