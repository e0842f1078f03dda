import { digest } from "../core/digest.ts";
import {
  ACTIONS,
  type Detail,
  type EndingsTx,
  type Entry,
  type Position,
} from "../endings/entry.ts";
import { journal } from "./journal.ts";
import { column, type Connection, first, type Query, sql } from "./query.ts";

/** Each restore begins a new block of audit numbers, far past any that the lost history used. */
const BLOCK = 1e9;

const KEPT_DETAILS: (keyof Detail)[] = [
  "rolloverId",
  "predecessorId",
  "projectId",
  "role",
  "move",
  "unknownPeriods",
  "origin",
];

type Row = Omit<Entry, "detail"> & Pick<Detail, "digest" | "scheme" | "locator"> & {
  detail: string | null;
};

export function endingsLedger(db: Connection): EndingsTx {
  const head = async () =>
    (await column<number>(db, sql`SELECT coalesce(max(seq), 0) FROM audit`))[0];

  /** Each action is read along its own index, past any number of other events. */
  async function entries(after: number, order: Query, limit: number): Promise<Entry[]> {
    const each = ACTIONS.map((action) =>
      sql`SELECT * FROM (SELECT seq FROM audit WHERE action = ${action} AND seq > ${after}
        ORDER BY seq ${order} LIMIT ${limit}) one`
    ).reduce((all, one) => sql`${all} UNION ALL ${one}`);
    const revoked = sql`credential_id = a.credential_id AND a.action = 'credential.revoke'`;
    const rows = await db.all<Row>(sql`
      SELECT a.seq, a.at, a.mutation_id, a.action, a.subject, a.credential_id, a.key_id, a.detail,
        (SELECT digest FROM keys WHERE key_id = a.key_id AND a.action = 'key.activate') AS digest,
        (SELECT scheme FROM credentials WHERE ${revoked} AND scheme <> 'native') AS scheme,
        (SELECT locator FROM locators WHERE ${revoked}) AS locator
      FROM (${each} ORDER BY seq ${order} LIMIT ${limit}) page JOIN audit a ON a.seq = page.seq
      ORDER BY a.seq ${order}`);
    return rows.map(entryOf);
  }

  return {
    ...journal(db),
    endings: {
      get format() {
        return db.format;
      },
      // The kind keeps a cluster's journal apart from that of the edge home which it took in.
      async home() {
        const event = await first<Position>(db, sql`SELECT * FROM audit ORDER BY seq LIMIT 1`);
        return event &&
          `${db.kind}-${digest("home", `${event.at}`, event.mutationId).slice(0, 16)}`;
      },
      head,
      after: (seq, limit) => entries(seq, sql``, limit),
      last: async () => (await entries(0, sql`DESC`, 1))[0],
      holds: async ({ seq, at, mutationId }) =>
        !!await first(
          db,
          sql`SELECT 1 FROM audit WHERE seq = ${seq} AND at = ${at} AND mutation_id = ${mutationId}`,
        ),
      isWorker: async (subject, known) =>
        db.kind === "cluster" && subject.startsWith("worker:") &&
        (!known ||
          !!await first(db, sql`SELECT 1 FROM deliveries WHERE subject = ${subject} LIMIT 1`)),
      async setState(state, beyond) {
        const last = Math.max(await head(), beyond ?? 0);
        await db.setState(state, beyond === undefined ? last + 1 : last - last % BLOCK + BLOCK + 1);
      },
    },
  };
}

function entryOf({ digest, scheme, locator, detail: text, ...row }: Row): Entry {
  const audited = text ? JSON.parse(text) : {};
  const detail = present({
    ...Object.fromEntries(KEPT_DETAILS.map((name) => [name, audited[name]])),
    digest,
    scheme,
    locator,
  });
  return present({ ...row, detail: Object.keys(detail).length > 0 ? detail : null }) as Entry;
}

function present(fields: object): object {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => (value ?? null) !== null));
}
