/** One bounded cycle of the package executor. Each step is committed, so a later cycle goes on from it. @module */
import { auditAs, type Store, trustedTime } from "../../core/ledger/mutation.ts";
import { explain, PeppermillError } from "../../platform/errors.ts";
import { canonical } from "../../platform/json.ts";
import { fillPage, forEachItem, type Page } from "../../platform/page.ts";
import { formatInstant, HOUR } from "../../platform/time.ts";
import { type Approval, requireApproval, requireExecutable } from "../approvals/approval.ts";
import { lockDigest, type Pointer } from "./formats.ts";
import { type Install, type InstallTx, lockOf, type PackageAction } from "./install.ts";
import type { Resolver } from "./resolve.ts";
import { trustedKey } from "./trust.ts";

/** An install whose registry stays away for this long fails, so that another can be planned. */
const PATIENCE = HOUR;

const ATTEMPTS = 3;
const CALLER = { actor: "package-executor" };

/** A project's pointer to one package, at one moment. */
export interface Seen {
  /** Null if there is something there that is no pointer. */
  pointer: Pointer | null | undefined;
  /** False, with nothing changed, if it is no longer as it was seen. It never tries twice. */
  replace(pointer: Pointer): Promise<boolean>;
}

export interface Converger {
  store: Store<InstallTx>;
  resolver: Resolver;
  look(projectId: string, name: string): Promise<Seen>;
}

export type Converged = Pick<
  Install,
  "planId" | "projectId" | "name" | "generation" | "state" | "reason"
>;

export async function converge(
  home: Converger,
  limit: number,
): Promise<Page<Converged> & { more: boolean }> {
  const { store } = home;
  const approved = (after: string | undefined, limit: number) =>
    store.read(async (tx) => {
      const found = await tx.approvals.list({
        standing: "approved",
        now: await trustedTime(tx),
        after,
        limit,
      });
      return found.map(({ plan }) => plan.planId);
    });
  const queued = await fillPage(
    limit,
    approved,
    (planId) => store.write((tx) => enqueue(tx, planId), true),
  );

  const open = await store.read((tx) => tx.installs.open({ limit: limit + 1 }));
  const page = await forEachItem(
    open.slice(0, limit).map(({ planId }) => planId),
    (planId) => advance(home, planId),
  );
  const done = [
    ...queued.done.filter((install) => install?.state === "failed") as Install[],
    ...page.done,
  ];
  return {
    done: done.map(({ planId, projectId, name, generation, state, reason }) => ({
      planId,
      projectId,
      name,
      generation,
      state,
      reason,
    })),
    failed: [...queued.failed, ...page.failed],
    more: queued.more || open.length > limit,
  };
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
    ...{
      planId,
      projectId,
      name,
      generation,
      lock,
      previous: previous ? lockDigest(previous.lock) : null,
    },
    ...{ evidence: null, verifiedAt: null, createdAt: now, attemptedAt: 0 },
    state: overtaken ? "failed" : "queued",
    reason: overtaken ? `Another install became generation ${generation} first.` : null,
  };
  await tx.approvals.consume(planId, planId, now);
  await tx.installs.add(install);
  await audit(tx, install, now);
  return install;
}

async function advance(home: Converger, planId: string): Promise<Install> {
  const { store, resolver } = home;
  let now = 0;

  /** Commits a change unless another process has moved the install on, and gives it as it is then. */
  const move = (from: Install | undefined, change: Partial<Install> = {}) =>
    store.write(async (tx) => {
      const current = (await tx.installs.get(planId))!;
      if (from && current.state !== from.state) return current;
      const next = { ...current, ...change, attemptedAt: now = await trustedTime(tx) };
      if (next.state === current.state && (next.state === "active" || next.state === "failed")) {
        return current;
      }
      await tx.installs.update(next);
      if (next.state !== current.state) await audit(tx, next, now);
      return next;
    }, true);

  async function verify(install: Install): Promise<Partial<Install>> {
    try {
      const { digest: evidence } = await resolver.resolve(install.lock, now);
      if (install.state === "queued") return { state: "staged", evidence };
      if (evidence === install.evidence) return { state: "activating", verifiedAt: now };
      return { state: "failed", reason: "The evidence is not what was staged." };
    } catch (thrown) {
      const { code, message } = explain(thrown);
      const final = code === "package_refused" || code === "sandbox_refused" ||
        now > install.createdAt + PATIENCE;
      if (final) return { state: "failed", reason: message };
      throw thrown;
    }
  }

  // Noting the attempt first sends an install that hangs or crashes to the back of the queue.
  let install = await move(undefined);
  while (install.state === "queued" || install.state === "staged") {
    install = await move(install, await verify(install));
  }
  return install.state === "activating" ? move(install, await activate(home, install)) : install;
}

/** Every attempt starts with a look, so a write whose reply was lost is never made twice. */
async function activate(
  { look, resolver }: Converger,
  install: Install,
): Promise<Partial<Install>> {
  const { projectId, name, generation, planId, lock, previous } = install;
  const wanted: Pointer = {
    format: 1,
    projectId,
    generation,
    planId,
    lock,
    verifiedAt: formatInstant(install.verifiedAt!),
  };
  let trouble: unknown = new PeppermillError(
    "conflict",
    `The pointer of ${name} keeps changing.`,
    "Run it again.",
  );
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const { pointer, replace } = await look(projectId, name);
    if (pointer && canonical(pointer) === canonical(wanted)) return { state: "active" };
    if (
      pointer !== undefined &&
      !(pointer && lockDigest(pointer.lock) === previous && pointer.generation < generation)
    ) {
      return {
        state: "failed",
        reason: "The pointer does not name the expected previous lock, and was left alone.",
      };
    }
    try {
      // An earlier run verified it, perhaps before the key was revoked.
      trustedKey(resolver.trust, lock, install.verifiedAt!);
    } catch (refusal) {
      return { state: "failed", reason: explain(refusal).message };
    }
    if (await replace(wanted).catch((error) => void (trouble = error))) return { state: "active" };
  }
  throw trouble;
}

function audit(
  tx: InstallTx,
  { planId, projectId, name, generation, lock, state, reason }: Install,
  now: number,
): Promise<void> {
  const detail = {
    projectId,
    name,
    generation,
    lockDigest: lockDigest(lock),
    reason: reason ?? undefined,
  };
  return auditAs(tx, CALLER, now, planId)([{ action: `package.${state}`, detail }]);
}
