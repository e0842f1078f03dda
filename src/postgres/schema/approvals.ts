import { AUTHORITY_NAMES } from "../../approvals/authorities.ts";
import { appendOnly } from "../../sql/schema/dialect.ts";
import { postgres } from "./dialect.ts";

const { table, refuse } = postgres;

const PROJECTS = [
  table("projects", "project_id TEXT PRIMARY KEY, created_at INTEGER NOT NULL"),
  table(
    "role_bindings",
    `project_id TEXT NOT NULL REFERENCES projects,
    subject TEXT NOT NULL,
    role TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (project_id, subject, role)`,
  ),
];

/** Each step is a table, so that a role can be given one step and not the next. */
function approvals(of: string): string[] {
  const steps = {
    plans: `plan_id TEXT PRIMARY KEY,
      project_id TEXT NOT NULL REFERENCES projects,
      requester TEXT NOT NULL,
      expires_at INTEGER NOT NULL,
      digest TEXT NOT NULL,
      plan TEXT NOT NULL`,
    proposals: `plan_id TEXT PRIMARY KEY REFERENCES ${of}_plans, at INTEGER NOT NULL`,
    decisions: `plan_id TEXT PRIMARY KEY REFERENCES ${of}_proposals,
      verdict TEXT NOT NULL CHECK (verdict IN ('approved', 'rejected')),
      decider TEXT NOT NULL,
      reason TEXT,
      at INTEGER NOT NULL`,
    consumptions: `plan_id TEXT PRIMARY KEY REFERENCES ${of}_decisions,
      consumed_as TEXT NOT NULL,
      at INTEGER NOT NULL`,
    keysets: "generation INTEGER PRIMARY KEY, keyset TEXT NOT NULL, pinned_at INTEGER NOT NULL",
  };
  return [
    ...Object.entries(steps).flatMap((
      [name, columns],
    ) => [table(`${of}_${name}`, columns), appendOnly(postgres, `${of}_${name}`)]),
    `CREATE INDEX ${of}_plans_by_expiry ON ${of}_plans (expires_at);`,
    refuse(
      `${of}_plans_need_a_second_person`,
      `INSERT ON ${of}_decisions`,
      `NEW.decider = (SELECT requester FROM ${of}_plans WHERE plan_id = NEW.plan_id)`,
    ),
    refuse(
      `${of}_plans_need_approval`,
      `INSERT ON ${of}_consumptions`,
      `NOT EXISTS (SELECT 1 FROM ${of}_decisions WHERE plan_id = NEW.plan_id AND verdict = 'approved')`,
    ),
    refuse(
      `${of}_keysets_only_move_forward`,
      `INSERT ON ${of}_keysets`,
      `NEW.generation <= (SELECT max(generation) FROM ${of}_keysets)`,
    ),
    table(
      `${of}_quotas`,
      "quota_key TEXT PRIMARY KEY, opened_at INTEGER NOT NULL, admitted text[] NOT NULL",
    ),
  ];
}

export const APPROVALS = [
  ...PROJECTS,
  table("audiences", "audience TEXT PRIMARY KEY, authority TEXT NOT NULL"),
  ...AUTHORITY_NAMES.flatMap(approvals),
];
