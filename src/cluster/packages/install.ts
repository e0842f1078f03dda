/** An install, and the actions that lead to one: queued → staged → activating → active, or failed. @module */
import * as v from "valibot";
import { PeppermillError } from "../../platform/errors.ts";
import { DnsLabel, parse, record, wholeNumber } from "../../platform/fields.ts";
import type { ApprovalTx } from "../approvals/approval.ts";
import type { ManagedActions } from "../approvals/manage.ts";
import { locate, Lock, lockDigest } from "./formats.ts";

export const OPEN_INSTALL = ["queued", "staged", "activating"] as const;
export type InstallState = typeof OPEN_INSTALL[number] | "active" | "failed";

export interface Install {
  planId: string;
  projectId: string;
  name: string;
  /** One more than that of the install which was active when it was planned. */
  generation: number;
  lock: Lock;
  /** The digest of the lock that it replaces. */
  previous: string | null;
  state: InstallState;
  evidence: string | null;
  verifiedAt: number | null;
  reason: string | null;
  createdAt: number;
  attemptedAt: number;
}

export interface InstallTx extends ApprovalTx<PackageAction> {
  installs: {
    get(planId: string): Promise<Install | undefined>;
    /** The install that made a generation active: this one, or else the latest. */
    active(projectId: string, name: string, generation?: number): Promise<Install | undefined>;
    /** Those that were tried longest ago come first. */
    open(filter: { projectId?: string; name?: string; limit: number }): Promise<Install[]>;
    add(install: Install): Promise<void>;
    update(install: Install): Promise<void>;
  };
}

export const PackageAction = v.variant("kind", [
  record({ kind: v.literal("install"), name: DnsLabel, lock: Lock }),
  record({ kind: v.literal("upgrade"), name: DnsLabel, lock: Lock }),
  record({ kind: v.literal("rollback"), name: DnsLabel, to: v.optional(wholeNumber(1, 1e9)) }),
], "must be install, upgrade or rollback");
export type PackageAction = v.InferOutput<typeof PackageAction>;

/** The lock that an action would make active, after `current`. */
export async function lockOf(
  tx: InstallTx,
  projectId: string,
  action: PackageAction,
  current?: Install,
): Promise<Lock> {
  if (action.kind !== "rollback") return action.lock;
  const generation = action.to ?? (current?.generation ?? 0) - 1;
  const earlier = await tx.installs.active(projectId, action.name, generation);
  if (earlier) return earlier.lock;
  throw new PeppermillError(
    "not_found",
    `${action.name} has no generation ${generation} to go back to.`,
  );
}

export const packageActions: ManagedActions<InstallTx, PackageAction> = {
  read(input) {
    const action = parse(PackageAction, input, "The action");
    if (action.kind === "rollback" || action.lock.name === action.name) return action;
    throw new PeppermillError("invalid_input", "The lock is that of another package.");
  },
  async effectOf(tx, projectId, action) {
    const current = await tx.installs.active(projectId, action.name);
    if (action.kind === "install" ? current : !current) {
      throw new PeppermillError(
        "wrong_state",
        `${action.name} is ${current ? "already" : "not"} installed in ${projectId}.`,
        `Use \`${current ? "upgrade" : "install"}\`.`,
      );
    }
    const lock = await lockOf(tx, projectId, action, current);
    const facts = (lock: Lock) => ({
      version: lock.version,
      publisher: lock.publisher,
      key: lock.keyId,
      repository: locate(lock).repository,
      content: lock.bundle.digest,
      bytes: lock.bundle.size,
    });
    const before: Record<string, unknown> | undefined = current && facts(current.lock);
    const changes = Object.entries(facts(lock)).filter(([name, value]) => before?.[name] !== value)
      .map(([name, value]) => [`${name}Change`, `${before?.[name] ?? "none"} → ${value}`]);
    // An upgrade to the active lock is allowed, because that brings back a pointer that was lost.
    if (changes.length === 0) changes.push(["change", "none: the pointer is written again"]);
    return {
      release: `${lock.name} ${lock.version} by ${lock.publisher}`,
      lockDigest: lockDigest(lock),
      generation: (current?.generation ?? 0) + 1,
      previousLockDigest: current ? lockDigest(current.lock) : null,
      ...current && Object.fromEntries(changes),
    };
  },
  async outcomeOf(tx, planId) {
    const { state, reason } = (await tx.installs.get(planId))!;
    return reason ? `${state}: ${reason}` : state;
  },
};
