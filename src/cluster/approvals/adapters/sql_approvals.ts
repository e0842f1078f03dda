/** Each manager has tables of its own, so that no role of one can touch the other's approvals. @module */
import { ledger } from "../../../core/sql/ledger.ts";
import { and, column, type Connection, type Query, raw, sql } from "../../../core/sql/query.ts";
import type { Approval, ApprovalTx } from "../approval.ts";
import type { ManagerKind } from "../kinds.ts";

export function approvalPorts<Action>(db: Connection, manager: ManagerKind): ApprovalTx<Action> {
  const table = (name: string) => raw(`${manager}_${name}`);
  async function where(rest: Query): Promise<Approval<Action>[]> {
    const rows = await db.all<Omit<Approval, "plan"> & { plan: string }>(sql`
      SELECT plan, digest, p.at IS NOT NULL AS proposed, verdict, decider, reason, consumed_as
      FROM ${table("plans")} LEFT JOIN ${table("proposals")} p USING (plan_id)
        LEFT JOIN ${table("decisions")} USING (plan_id)
        LEFT JOIN ${table("consumptions")} USING (plan_id)
      WHERE ${rest}`);
    return rows.map((row) => ({ ...row, plan: JSON.parse(row.plan) }));
  }
  const append = <Row extends object>(name: string, row: Row) =>
    db.insert(`${manager}_${name}`, Object.keys(row) as (keyof Row & string)[], [row]);
  return {
    ...ledger(db),
    manager,
    rolesOf: (projectId, subject) =>
      column(
        db,
        sql`SELECT role FROM role_bindings WHERE project_id = ${projectId} AND subject = ${subject}
          AND NOT EXISTS (SELECT 1 FROM disabled_identities WHERE subject = ${subject})`,
      ),
    approvals: {
      get: async (planId) => (await where(sql`plan_id = ${planId}`))[0],
      // Those that have not expired are found first, so that the query never scans the old ones.
      list: ({ state, projectId, now, after, limit }) =>
        where(sql`plan_id = ANY(ARRAY(SELECT plan_id FROM ${table("plans")}
            WHERE expires_at > ${now} ${and`project_id = ${projectId}`} ${and`plan_id > ${after}`}))
          AND p.at IS NOT NULL AND consumed_as IS NULL AND coalesce(verdict, 'proposed') = ${state}
          ORDER BY plan_id LIMIT ${limit}`),
      add(plan, digest) {
        const { planId, projectId, requester } = plan;
        const expiresAt = Date.parse(plan.expiresAt);
        const row = { planId, projectId, requester, expiresAt, digest, plan: JSON.stringify(plan) };
        return append("plans", row);
      },
      propose: (planId, at) => append("proposals", { planId, at }),
      decide: (decision) => append("decisions", decision),
      consume: (planId, consumedAs, at) => append("consumptions", { planId, consumedAs, at }),
    },
  };
}
