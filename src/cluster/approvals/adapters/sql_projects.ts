import { ledger } from "../../../core/sql/ledger.ts";
import { and, type Connection, first, run, sql } from "../../../core/sql/query.ts";
import type { Binding, ProjectTx } from "../projects.ts";

export function projectPorts(db: Connection): ProjectTx {
  const binding = ({ projectId, subject, role }: Binding) =>
    sql`role_bindings WHERE project_id = ${projectId} AND subject = ${subject} AND role = ${role}`;
  return {
    ...ledger(db),
    projects: {
      has: async (id) => !!await first(db, sql`SELECT 1 FROM projects WHERE project_id = ${id}`),
      list: (after, limit) =>
        db.all(sql`SELECT * FROM projects WHERE true ${and`project_id > ${after}`}
          ORDER BY project_id LIMIT ${limit}`),
      add: (projectId, createdAt) =>
        db.insert("projects", ["projectId", "createdAt"], [{ projectId, createdAt }]),
    },
    bindings: {
      has: async (one) => !!await first(db, sql`SELECT 1 FROM ${binding(one)}`),
      list: (projectId, after, limit) =>
        db.all(sql`SELECT subject, array_agg(role ORDER BY role) AS roles FROM role_bindings
          WHERE project_id = ${projectId} ${and`subject > ${after}`}
          GROUP BY subject ORDER BY subject LIMIT ${limit}`),
      add: (one, createdAt) =>
        db.insert("role_bindings", ["projectId", "subject", "role", "createdAt"], [
          { ...one, createdAt },
        ]),
      remove: (one) => run(db, sql`DELETE FROM ${binding(one)}`),
    },
  };
}
