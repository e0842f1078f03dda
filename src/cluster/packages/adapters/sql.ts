import { and, type Connection, type Query, run, sql } from "../../../core/sql/query.ts";
import { approvalPorts } from "../../approvals/adapters/sql_approvals.ts";
import { type Install, type InstallTx, OPEN_INSTALL, type PackageAction } from "../install.ts";

export function installPorts(db: Connection): InstallTx {
  async function where(rest: Query): Promise<Install[]> {
    const rows = await db.all<Omit<Install, "lock"> & { lock: string }>(
      sql`SELECT * FROM package_installs WHERE ${rest}`,
    );
    return rows.map((row) => ({ ...row, lock: JSON.parse(row.lock) }));
  }
  return {
    ...approvalPorts<PackageAction>(db, "package"),
    installs: {
      get: async (planId) => (await where(sql`plan_id = ${planId}`))[0],
      active: async (projectId, name, generation) =>
        (await where(sql`state = 'active' AND project_id = ${projectId} AND name = ${name}
          ${and`generation = ${generation}`} ORDER BY generation DESC LIMIT 1`))[0],
      open: ({ projectId, name, limit }) =>
        where(sql`state IN ${[...OPEN_INSTALL]}
          ${and`project_id = ${projectId}`} ${and`name = ${name}`} ORDER BY attempted_at, plan_id LIMIT ${limit}`),
      add: (install) =>
        db.insert("package_installs", Object.keys(install) as (keyof Install)[], [{
          ...install,
          lock: JSON.stringify(install.lock),
        }]),
      update: ({ planId, state, evidence, verifiedAt, reason, attemptedAt }) =>
        run(
          db,
          sql`UPDATE package_installs SET state = ${state}, evidence = ${evidence}, verified_at = ${verifiedAt},
            reason = ${reason}, attempted_at = ${attemptedAt} WHERE plan_id = ${planId}`,
        ),
    },
  };
}
