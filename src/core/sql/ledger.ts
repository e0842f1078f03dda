import type { AuditLog } from "../ledger/audit.ts";
import type { AuditEvent, Ledger, Stamp } from "../ledger/mutation.ts";
import { and, type Connection, sql } from "./query.ts";

type EventRow = Omit<AuditEvent, "detail"> & Stamp & { seq: number; detail: string | null };

const EVENT_COLUMNS = [
  "at",
  "action",
  "actor",
  "authenticationId",
  "requestId",
  "mutationId",
  "subject",
  "credentialId",
  "keyId",
  "detail",
] as const;

function rowOf(event: AuditEvent & Stamp) {
  return event.detail ? { ...event, detail: JSON.stringify(event.detail) } : event;
}

export function ledger(db: Connection): Ledger & AuditLog {
  return {
    clock: () => db.clock(),
    state: () => db.state,
    mutations: {
      find: async (ids) =>
        ids.length === 0
          ? []
          : await db.all(sql`SELECT * FROM mutations WHERE mutation_id IN ${ids}`),
      append: (mutations) => db.insert("mutations", ["mutationId", "request", "result"], mutations),
    },
    audit: {
      append: (events) => db.insert("audit", EVENT_COLUMNS, events.map(rowOf)),
    },
    events: {
      async list(filter) {
        const { action, subject, credential, key, since, until, reverse, after, through } = filter;
        // A range of time is read along the index on time, so that a page costs the same anywhere.
        const byTime = since !== undefined || until !== undefined;
        const [beyond, direction] = reverse ? [sql`<`, sql`DESC`] : [sql`>`, sql`ASC`];
        const position = byTime ? sql`at, seq` : sql`seq`;
        const cursor = after
          ? sql`AND (${position}) ${beyond} (SELECT ${position} FROM audit WHERE seq = ${after})`
          : sql``;
        const rows = await db.all<EventRow>(sql`
          SELECT * FROM audit WHERE true
          ${and`action = ${action}`} ${and`subject = ${subject}`}
          ${and`credential_id = ${credential}`} ${and`key_id = ${key}`}
          ${and`at >= ${since}`} ${and`at < ${until}`} ${and`seq <= ${through}`} ${cursor}
          ORDER BY ${byTime ? sql`at ${direction},` : sql``} seq ${direction}
          LIMIT ${filter.limit}`);
        return rows.map((row) => ({ ...row, detail: row.detail && JSON.parse(row.detail) }));
      },
    },
  };
}
