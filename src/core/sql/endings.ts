import { digest } from "../../platform/digest.ts";
import {
  ACTIONS,
  type Detail,
  type EndingsTx,
  type Entry,
  type Position,
} from "../endings/entry.ts";
import { ledger } from "./ledger.ts";
import { column, type Connection, first, type Query, raw, sql } from "./query.ts";

/** Each restore begins a new block of audit numbers, far past any that the lost history used. */
const BLOCK = 1e9;

const JOURNALED_DETAILS: (keyof Detail)[] = [
  "rolloverId",
  "predecessorId",
  "projectId",
  "role",
  "move",
  "unknownPeriods",
  "origin",
];

type Row = Omit<Entry, "detail"> & Pick<Detail, "digest" | "scheme"> & {
  lookupId?: string;
  detail: string | null;
};

const REVOKED = raw("credential_id = a.credential_id AND a.action = 'credential.revoke'");

/** The `||` stops the planner from using the index on actions, which would need a sort per page. */
function entriesAfter(seq: number, limit: number): Query {
  return sql`SELECT seq, at, mutation_id, action, subject, credential_id, key_id, detail,
      (SELECT digest FROM keys WHERE key_id = a.key_id AND a.action = 'key.activate') AS digest,
      (SELECT scheme FROM credentials WHERE ${REVOKED} AND scheme <> 'native') AS scheme,
      (SELECT locator FROM locators WHERE ${REVOKED}) AS locator
    FROM audit a WHERE seq > ${seq} AND action || '' IN ${ACTIONS} ORDER BY seq LIMIT ${
    raw(`${limit}`)
  }`;
}

/** This takes one look into the index for each action, however many other events there are. */
const LAST_ENTRY = raw(`SELECT seq, at, mutation_id, action FROM audit WHERE seq = (
  SELECT max((SELECT CASE WHEN action = wanted.column1 THEN seq END FROM audit
    WHERE action <= wanted.column1 ORDER BY action DESC, seq DESC LIMIT 1))
  FROM (VALUES ${ACTIONS.map((action) => `('${action}')`)}) wanted)`);

export function endingsPorts(db: Connection): EndingsTx {
  const head = async () =>
    (await column<number>(db, sql`SELECT coalesce(max(seq), 0) FROM audit`))[0];

  return {
    ...ledger(db),
    endings: {
      kind: db.kind,
      get format() {
        return db.format;
      },
      // The kind keeps a cluster's journal apart from that of the edge home which it took in.
      async home() {
        const event = await first<Position>(
          db,
          sql`SELECT at, mutation_id FROM audit ORDER BY seq LIMIT 1`,
        );
        return event &&
          `${db.kind}-${digest("home", `${event.at}`, event.mutationId).slice(0, 16)}`;
      },
      head,
      after: async (seq, limit) => (await db.all<Row>(entriesAfter(seq, limit))).map(entryOf),
      last: () => first(db, LAST_ENTRY),
      holds: async ({ seq, at, mutationId }) =>
        !!await first(
          db,
          sql`SELECT 1 FROM audit WHERE seq = ${seq} AND at = ${at} AND mutation_id = ${mutationId}`,
        ),
      async setState(state, beyond) {
        const last = Math.max(await head(), beyond ?? 0);
        const nextBlock = last - last % BLOCK + BLOCK;
        await db.setState(state, (beyond === undefined ? last : nextBlock) + 1);
      },
    },
  };
}

function entryOf({ digest, scheme, lookupId, detail: text, ...row }: Row): Entry {
  const audited = text ? JSON.parse(text) : {};
  const detail = withoutNulls({
    ...Object.fromEntries(JOURNALED_DETAILS.map((name) => [name, audited[name]])),
    digest,
    scheme,
    locator: lookupId,
  });
  return withoutNulls({ ...row, detail: Object.keys(detail).length > 0 ? detail : null }) as Entry;
}

function withoutNulls(fields: object): object {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => (value ?? null) !== null));
}
