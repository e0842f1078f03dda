import type { AuditLog } from "../core/audit.ts";
import type { AuditEvent, Journal, Stamp } from "../core/mutation.ts";
import { and, type Connection, sql } from "./query.ts";

type EventRow = Omit<AuditEvent, "detail"> & Stamp & { seq: number; detail: string | null };

export function journal(db: Connection): Journal & AuditLog {
  return {
    clock: () => db.clock(),
    mutations: {
      find: async (ids) =>
        ids.length === 0
          ? []
          : await db.all(sql`SELECT * FROM mutations WHERE mutation_id IN ${ids}`),
      append: (mutations) => db.insert("mutations", ["mutationId", "request", "result"], mutations),
    },
    audit: {
      append: (events) =>
        db.insert(
          "audit",
          ["at", "action", "actor", "mutationId", "subject", "credentialId", "keyId", "detail"],
          events.map((event) =>
            event.detail ? { ...event, detail: JSON.stringify(event.detail) } : event
          ),
        ),
    },
    events: {
      async list({ action, subject, credential, key, since, until, reverse, after, limit }) {
        // A range of time is read along the index on time, so that a page costs the same anywhere.
        const order = since === undefined && until === undefined ? [sql`seq`] : [sql`at`, sql`seq`];
        const [beyond, direction] = reverse ? [sql`<`, sql`DESC`] : [sql`>`, sql`ASC`];
        const position = order.reduce((a, b) => sql`${a}, ${b}`);
        const rows = await db.all<EventRow>(sql`
          SELECT * FROM audit WHERE true
          ${and`action = ${action}`} ${and`subject = ${subject}`}
          ${and`credential_id = ${credential}`} ${and`key_id = ${key}`}
          ${and`at >= ${since}`} ${and`at < ${until}`}
          ${
          after
            ? sql`AND (${position}) ${beyond} (SELECT ${position} FROM audit WHERE seq = ${after})`
            : sql``
        }
          ORDER BY ${
          order.map((name) => sql`${name} ${direction}`).reduce((a, b) => sql`${a}, ${b}`)
        }
          LIMIT ${limit}`);
        return rows.map((row) => ({ ...row, detail: row.detail && JSON.parse(row.detail) }));
      },
    },
  };
}
