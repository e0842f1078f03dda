/** The commands with which the owner makes projects and gives roles in them. @module */
import { argument, type Command, group, mutation } from "../../../core/commands/command.ts";
import { listCommand } from "../../../core/commands/listing.ts";
import { Subject } from "../../../core/credentials/fields.ts";
import type { Store } from "../../../core/ledger/mutation.ts";
import { listing } from "../../../core/operations/listing.ts";
import { required } from "../../../core/operations/parameter.ts";
import { oneOf } from "../../../platform/fields.ts";
import { formatInstant } from "../../../platform/time.ts";
import {
  createProject,
  type ProjectTx,
  requireProject,
  setBinding,
} from "../../approvals/projects.ts";
import { PROJECT_ROLES, ProjectId } from "../../approvals/roles.ts";

const projectId = argument(required(ProjectId, "PROJECT", "The project"));

const listProjects = listing({
  brief: "List projects",
  name: "projects",
  cursor: ProjectId,
  filter: {},
  select: (store: Store<ProjectTx>) => ({
    fetch: async (after, limit) =>
      (await store.read((tx) => tx.projects.list(after, limit)))
        .map((row) => ({ ...row, createdAt: formatInstant(row.createdAt) })),
    cursor: (row) => row.projectId,
  }),
});

const listBindings = listing({
  brief: "List who has which roles in a project",
  name: "bindings",
  cursor: Subject,
  filter: { projectId },
  select: (store: Store<ProjectTx>, { projectId }) => ({
    fetch: (after, limit) =>
      store.read(async (tx) => {
        await requireProject(tx, projectId);
        return tx.bindings.list(projectId, after, limit);
      }),
    cursor: (row) => row.subject,
  }),
});

export function projectCommands(store: Store<ProjectTx>): Command {
  return group("Create and list projects", {
    create: mutation({
      brief: "Create a project",
      examples: ["peppermill-setup project create billing"],
      options: { projectId },
      run: async ({ projectId }, caller, out) =>
        out.record(await createProject(store, caller, projectId)),
    }),
    list: listCommand(listProjects, store, {
      examples: ["peppermill-setup project list"],
      columns: ["projectId", "createdAt"],
    }),
  });
}

export function bindingCommands(store: Store<ProjectTx>): Command {
  const change = (verb: "grant" | "revoke", brief: string) =>
    mutation({
      brief,
      details: `The roles are ${PROJECT_ROLES.join(", ")}.`,
      examples: [`peppermill-setup binding ${verb} billing user:alice worker-admin`],
      options: {
        projectId,
        subject: argument(required(Subject, "TYPE:ID", "The subject")),
        role: argument(required(oneOf(PROJECT_ROLES), "ROLE", "The role")),
      },
      run: async ({ projectId, subject, role }, caller, out) =>
        out.record(await setBinding(store, caller, { projectId, subject, role }, verb)),
    });
  return group("Grant, revoke and list roles in a project", {
    grant: change("grant", "Give a subject a role in a project"),
    revoke: change("revoke", "Take a role in a project from a subject"),
    list: listCommand(listBindings, store, {
      examples: ["peppermill-setup binding list billing"],
      columns: ["subject", "roles"],
    }),
  });
}
