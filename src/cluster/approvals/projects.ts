/** Projects, and who may do what in each. The managers read them; only the owner changes them. @module */
import {
  type Caller,
  type Done,
  end,
  type Ledger,
  mutate,
  type Store,
} from "../../core/ledger/mutation.ts";
import { PeppermillError } from "../../platform/errors.ts";
import type { PROJECT_ROLES } from "./roles.ts";

export interface Binding {
  projectId: string;
  subject: string;
  role: typeof PROJECT_ROLES[number];
}

export interface ProjectTx extends Ledger {
  projects: {
    has(projectId: string): Promise<boolean>;
    list(
      after: string | undefined,
      limit: number,
    ): Promise<{ projectId: string; createdAt: number }[]>;
    add(projectId: string, at: number): Promise<void>;
  };
  bindings: {
    has(binding: Binding): Promise<boolean>;
    /** A page of subjects, each with its roles. */
    list(
      projectId: string,
      after: string | undefined,
      limit: number,
    ): Promise<{ subject: string; roles: string[] }[]>;
    add(binding: Binding, at: number): Promise<void>;
    remove(binding: Binding): Promise<void>;
  };
}

export function createProject(
  store: Store<ProjectTx>,
  caller: Caller,
  projectId: string,
): Promise<Done<{ projectId: string }>> {
  const action = "project.create";
  const result = { projectId };
  return mutate(store, { caller, operation: action, request: result }, async (tx, now) => {
    if (await tx.projects.has(projectId)) return { result, events: [] };
    await tx.projects.add(projectId, now);
    return { result, events: [{ action, detail: result }] };
  });
}

/** Grants or revokes a role. Revoking never waits for the clock. */
export function setBinding(
  store: Store<ProjectTx>,
  caller: Caller,
  binding: Binding,
  verb: "grant" | "revoke",
): Promise<Done<Binding>> {
  const action = `binding.${verb}`;
  const grants = verb === "grant";
  const { projectId, subject, role } = binding;
  const mutation = { caller, operation: action, request: binding };
  return (grants ? mutate : end)(store, mutation, async (tx, now) => {
    await requireProject(tx, projectId);
    if (await tx.bindings.has(binding) === grants) return { result: binding, events: [] };
    await (grants ? tx.bindings.add(binding, now) : tx.bindings.remove(binding));
    return { result: binding, events: [{ action, subject, detail: { projectId, role } }] };
  });
}

export async function requireProject(tx: ProjectTx, projectId: string): Promise<void> {
  if (await tx.projects.has(projectId)) return;
  throw new PeppermillError(
    "not_found",
    `There is no project ${projectId}.`,
    "See `peppermill-setup project list`.",
  );
}
