import type {
  Credential,
  Credentials,
  Identities,
  Standing,
  Version,
} from "../credentials/credential.ts";
import { listScopes } from "../credentials/verify.ts";
import { visible, visibleRanges } from "./hidden.ts";
import { and, column, type Connection, first, type Query, sql } from "./query.ts";

const VERSION_COLUMNS = [
  "credentialId",
  "version",
  "state",
  "scheme",
  "subject",
  "keyId",
  "digest",
  "scopes",
  "name",
  "rate",
  "notBefore",
  "expiresAt",
  "createdAt",
] as const;

const FEW = 5000;

type Stored<T> = Omit<T, "scopes"> & { scopes: string };

export function credentials(db: Connection): Credentials {
  async function latest(rest: Query): Promise<Credential[]> {
    const rows = await db.all<Stored<Credential>>(sql`
      SELECT *, (SELECT 1 FROM disabled_identities d WHERE d.subject = c.subject) AS disabled
      FROM credentials c WHERE ${rest}`);
    return rows.map((c) => ({ ...c, scopes: listScopes(c.scopes), disabled: !!c.disabled }));
  }
  return {
    get: (ids) => latest(sql`credential_id IN ${ids} AND ${visible(db)}`),
    async list({ subject, key, liveAt, only, expiresBefore, after, limit }) {
      // Where few expire, their index finds them. Where many do, a scan soon fills a page.
      const few = liveAt !== undefined && expiresBefore !== undefined &&
        await areFew(db, expiring(db, liveAt, expiresBefore));
      const filter = sql`true
        ${few ? sql`AND credential_id IN (${expiring(db, liveAt, expiresBefore)})` : sql``}
        ${and`subject = ${subject}`} ${and`key_id = ${key}`}
        ${and`state = 'active' AND expires_at > ${liveAt}`} ${and`expires_at < ${expiresBefore}`}
        ${only ? narrowTo(only, liveAt) : sql``}`;
      const page: Credential[] = [];
      for (const { above, below } of await visibleRanges(db, after)) {
        if (page.length === limit) break;
        page.push(
          ...await latest(sql`${filter}
          ${and`credential_id > ${above || undefined}`} ${and`credential_id < ${below}`}
          ORDER BY credential_id LIMIT ${limit - page.length}`),
        );
      }
      return page;
    },
    async history(credentialId, limit) {
      const rows = await db.all<Stored<Version>>(sql`
        SELECT * FROM credential_versions WHERE credential_id = ${credentialId}
        ORDER BY version DESC LIMIT ${limit}`);
      return rows.map((row) => ({ ...row, scopes: listScopes(row.scopes) }));
    },
    append: (versions) =>
      db.insert(
        "credential_versions",
        VERSION_COLUMNS,
        versions.map((version) => ({ ...version, scopes: version.scopes.join(" ") })),
      ),
    openRollover: async (id) =>
      (await column(
        db,
        sql`SELECT handover_id FROM handovers WHERE closed_at IS NULL AND credential_id = ${id}
          UNION ALL
          SELECT handover_id FROM handovers WHERE closed_at IS NULL AND predecessor_id = ${id}`,
      ))[0],
  };
}

function narrowTo(standing: Standing, liveAt: number | undefined): Query {
  if (standing === "revoked") return sql`AND state = 'revoked'`;
  if (standing === "disabled") return sql`AND subject IN (SELECT subject FROM disabled_identities)`;
  return standing === "pending" ? sql`AND not_before > ${liveAt!}` : sql``;
}

function expiring(db: Connection, from: number, to: number): Query {
  return sql`SELECT credential_id FROM credentials c WHERE key_id IN (SELECT key_id FROM keys)
    AND state = 'active' AND expires_at > ${from} AND expires_at < ${to} AND ${visible(db)}`;
}

async function areFew(db: Connection, rows: Query): Promise<boolean> {
  const [count] = await column<number>(db, sql`SELECT count(*) FROM (${rows} LIMIT ${FEW}) n`);
  return count < FEW;
}

export function identities(db: Connection): Identities {
  const rows = sql`
    SELECT i.subject, CASE WHEN d.subject IS NULL THEN 'active' ELSE 'disabled' END AS status,
      i.created_at
    FROM identities i LEFT JOIN disabled_identities d ON d.subject = i.subject`;
  // An import adds its subjects before it commits, and they stay if it fails. Every other identity
  // is named by an event.
  const listed = () =>
    sql`coalesce((SELECT 1 FROM audit a WHERE a.subject = i.subject LIMIT 1),
    (SELECT 1 FROM credentials c WHERE c.subject = i.subject AND ${visible(db)} LIMIT 1)) = 1`;
  return {
    get: (subjects) => db.all(sql`${rows} WHERE i.subject IN ${subjects}`),
    isListed: async (subject) =>
      !!await first(db, sql`${rows} WHERE i.subject = ${subject} AND ${listed()}`),
    list({ status, after, limit }) {
      const hasStatus = status === "active" ? sql`d.subject IS NULL` : sql`d.subject IS NOT NULL`;
      const filter = status ? hasStatus : sql`true`;
      return db.all(
        sql`${rows} WHERE ${filter} ${and`i.subject > ${after}`} AND ${listed()}
          ORDER BY i.subject LIMIT ${limit}`,
      );
    },
    add(subjects, createdAt) {
      const added = subjects.map((subject) => ({ subject, createdAt }));
      return db.insert("identities", ["subject", "createdAt"], added);
    },
    change(subjects, status, at) {
      const changes = subjects.map((subject) => ({ subject, status, at }));
      return db.insert("identity_changes", ["subject", "status", "at"], changes);
    },
  };
}
