/** One bounded cycle of the package executor. Each step is committed, so a later cycle goes on from it. @module */
import { auditAs, type Store, trustedTime } from "../../core/ledger/mutation.ts";
import { explain, PeppermillError } from "../../platform/errors.ts";
import { canonical } from "../../platform/json.ts";
import { fillPage, forEachItem, type Page } from "../../platform/page.ts";
import { formatInstant, HOUR } from "../../platform/time.ts";
import { type Approval, requireApproval, requireExecutable } from "../approvals/approval.ts";
import { lockDigest, type Pointer } from "./formats.ts";
import {
  type Install,
  type InstallState,
  type InstallTx,
  lockOf,
  type PackageAction,
} from "./install.ts";
import type { Resolver } from "./resolve.ts";
import { trustedKey } from "./trust.ts";

/** An install whose registry stays away for this long fails, so that another can be planned. */
const GIVE_UP_AFTER = HOUR;

const ATTEMPTS = 3;
const CALLER = { actor: "package-executor" };
const UNEXPECTED_POINTER =
  "The pointer does not name the expected previous lock, and was left alone.";

type Change = Partial<Install>;

/** A project's pointer to one package, as it was at one moment. */
export interface Seen {
  pointer: Pointer | "absent" | "malformed";
  /** Gives false, with nothing changed, if it is no longer as it was seen. It never tries twice. */
  replace(pointer: Pointer): Promise<boolean>;
}

export interface ExecutorParts {
  store: Store<InstallTx>;
  resolver: Resolver;
  look(projectId: string, name: string): Promise<Seen>;
}

type Reported = Pick<Install, "planId" | "projectId" | "name" | "generation" | "state" | "reason">;

/** Queues a page of approved plans, and then takes a page of open installs as far as each will go. */
export async function converge(
  parts: ExecutorParts,
  limit: number,
): Promise<Page<Reported> & { more: boolean }> {
  const { store } = parts;
  const approved = (after: string | undefined, limit: number) =>
    store.read(async (tx) => {
      const now = await trustedTime(tx);
      const found = await tx.approvals.list({ state: "approved", now, after, limit });
      return found.map(({ plan }) => plan.planId);
    });
  const queue = (planId: string) => store.write((tx) => enqueue(tx, planId), true);
  const queued = await fillPage(limit, approved, queue);
  const overtaken = queued.done.flatMap((install) => install?.state === "failed" ? [install] : []);

  const open = await store.read((tx) => tx.installs.open({ limit: limit + 1 }));
  const planIds = open.slice(0, limit).map(({ planId }) => planId);
  const advanced = await forEachItem(planIds, (planId) => advance(parts, planId));
  return {
    done: [...overtaken, ...advanced.done].map(reported),
    failed: [...queued.failed, ...advanced.failed],
    more: queued.more || open.length > limit,
  };
}

function reported({ planId, projectId, name, generation, state, reason }: Install): Reported {
  return { planId, projectId, name, generation, state, reason };
}

/** Consumes an approval. It binds the lock to a generation, so one that was overtaken fails. */
async function enqueue(tx: InstallTx, planId: string): Promise<Install | undefined> {
  const now = await trustedTime(tx);
  const { plan, consumedAs, digest }: Approval<PackageAction> = (await tx.approvals.get(planId))!;
  if (consumedAs) return undefined;
  const { projectId, action, effect } = plan;
  await requireExecutable(tx, await requireApproval(tx, { projectId, planId, digest }), now);
  const { name } = action;
  if ((await tx.installs.open({ projectId, name, limit: 1 })).length > 0) {
    throw new PeppermillError(
      "conflict",
      `Another install of ${name} in ${projectId} is not finished.`,
    );
  }
  const generation = effect.generation as number;
  const previous = await tx.installs.active(projectId, name, generation - 1);
  const lock = await lockOf(tx, projectId, action, previous);
  if (lockDigest(lock) !== effect.lockDigest) {
    throw new PeppermillError("proof_mismatch", "The lock is not the approved one.");
  }
  const overtaken = !!await tx.installs.active(projectId, name, generation);
  const install: Install = {
    planId,
    projectId,
    name,
    generation,
    lock,
    previous: previous ? lockDigest(previous.lock) : null,
    evidence: null,
    verifiedAt: null,
    createdAt: now,
    attemptedAt: 0,
    state: overtaken ? "failed" : "queued",
    reason: overtaken ? `Another install became generation ${generation} first.` : null,
  };
  await tx.approvals.consume(planId, planId, now);
  await tx.installs.add(install);
  await audit(tx, install, now);
  return install;
}

async function advance(parts: ExecutorParts, planId: string): Promise<Install> {
  const { store, resolver } = parts;
  // Noting the attempt first sends an install that hangs or crashes to the back of the queue.
  let install = await store.write((tx) => save(tx, planId, {}), true);

  async function step(from: InstallState, work: () => Promise<Change>): Promise<void> {
    if (install.state !== from) return;
    const change = await work();
    install = await store.write((tx) => save(tx, planId, change, from), true);
  }

  await step("queued", () => verify(resolver, install));
  // It is verified again, because a crash here can leave it staged for any length of time.
  await step("staged", () => verify(resolver, install));
  // A crash from here on may leave the pointer written, which the next run sees and records.
  await step("activating", () => activate(parts, install));
  return install;
}

/** Changes an install, unless another process has finished it or moved it on from `from`. */
async function save(
  tx: InstallTx,
  planId: string,
  change: Change,
  from?: InstallState,
): Promise<Install> {
  const current = (await tx.installs.get(planId))!;
  const isFinished = current.state === "active" || current.state === "failed";
  if (isFinished || (from && current.state !== from)) return current;
  const next = { ...current, ...change, attemptedAt: await trustedTime(tx) };
  await tx.installs.update(next);
  if (next.state !== current.state) await audit(tx, next, next.attemptedAt);
  return next;
}

async function verify(resolver: Resolver, install: Install): Promise<Change> {
  const now = install.attemptedAt;
  try {
    const { digest: evidence } = await resolver.resolve(install.lock, now);
    if (install.state === "queued") return { state: "staged", evidence };
    if (evidence === install.evidence) return { state: "activating", verifiedAt: now };
    return failed("The evidence is not what was staged.");
  } catch (thrown) {
    const { code, message } = explain(thrown);
    const isRefusal = code === "package_refused" || code === "sandbox_refused";
    if (isRefusal || now > install.createdAt + GIVE_UP_AFTER) return failed(message);
    throw thrown;
  }
}

/** Every attempt reads the pointer first, so a write whose reply was lost is never made twice. */
async function activate({ look, resolver }: ExecutorParts, install: Install): Promise<Change> {
  const { projectId, name, generation, planId, lock, previous } = install;
  const verifiedAt = formatInstant(install.verifiedAt!);
  const wanted: Pointer = { format: 1, projectId, generation, planId, lock, verifiedAt };
  let lastError: unknown;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const { pointer, replace } = await look(projectId, name);
    if (pointer === "malformed") return failed(UNEXPECTED_POINTER);
    if (pointer !== "absent") {
      if (canonical(pointer) === canonical(wanted)) return { state: "active" };
      const isPrevious = lockDigest(pointer.lock) === previous && pointer.generation < generation;
      if (!isPrevious) return failed(UNEXPECTED_POINTER);
    }
    try {
      // An earlier run may have verified it, and the signing key may have been revoked since.
      trustedKey(resolver.trust, lock, install.verifiedAt!);
    } catch (refusal) {
      return failed(explain(refusal).message);
    }
    if (await replace(wanted).catch((error) => void (lastError = error))) {
      return { state: "active" };
    }
  }
  throw lastError ??
    new PeppermillError("conflict", `The pointer of ${name} keeps changing.`, "Run it again.");
}

function failed(reason: string): Change {
  return { state: "failed", reason };
}

function audit(tx: InstallTx, install: Install, now: number): Promise<void> {
  const { planId, projectId, name, generation, lock, state } = install;
  const reason = install.reason ?? undefined;
  const detail = { projectId, name, generation, lockDigest: lockDigest(lock), reason };
  return auditAs(tx, CALLER, now, planId)([{ action: `package.${state}`, detail }]);
}
