/** The verifier's one read of SQLite. @module */
import type { DatabaseSync, StatementSync } from "node:sqlite";
import { lookAt } from "../core/files.ts";
import type { EdgeSite } from "../core/site.ts";
import { SECOND } from "../core/time.ts";
import type { Lookup, Snapshot } from "../credentials/verify.ts";
import { PACKED_CREDENTIAL, PACKED_KEY, unpackCredentials, unpackKeys } from "../sql/packed.ts";
import { databasePath, explainSqlite, openDatabase, prepareArrays, schemaVersion } from "./open.ts";

/** One statement is one snapshot. */
const SNAPSHOT = `SELECT
  (SELECT at FROM audit ORDER BY seq DESC LIMIT 1),
  (SELECT group_concat(${PACKED_KEY}, '\t') FROM keys WHERE state <> 'destroyed'),
  (SELECT group_concat(concat_ws('\t', wanted.key, ${PACKED_CREDENTIAL}), '\t')
    FROM json_each(?) wanted CROSS JOIN credentials c ON c.credential_id = iif(
      wanted.value < '0', (SELECT credential_id FROM locators WHERE locator = wanted.value), wanted.value))`;

interface Opened {
  db: DatabaseSync;
  statement: StatementSync;
  inode: number | null | undefined;
  mark?: number;
}

/** Reads the home's database, and never writes to it. After a failure it opens it anew. */
export function sqliteLookup(site: EdgeSite): Lookup & Disposable {
  const path = databasePath(site);
  let opened: Opened | undefined;

  function close(): void {
    opened?.db.close();
    opened = undefined;
  }

  function lookup(locators: string[]): Snapshot {
    try {
      // A restore puts another file at the path. The old one would answer for ever, and be stale.
      const inode = lookAt(path)?.ino;
      if (!opened || opened.inode !== inode) {
        close();
        opened = open(site, inode);
      }
      const row = opened.statement.get(JSON.stringify(locators));
      const [mark, keys, found] = row as unknown as [number, string | null, string | null];
      // After any change, make sure that it was not a newer release that made it.
      if (mark !== opened.mark) schemaVersion(opened.db);
      opened.mark = mark;
      return { now: Date.now(), mark, keys: unpackKeys(keys), found: unpackCredentials(found) };
    } catch (error) {
      close();
      throw explainSqlite(error);
    }
  }

  return Object.assign(lookup, { [Symbol.dispose]: close });
}

function open(site: EdgeSite, inode: Opened["inode"]): Opened {
  // With a write-ahead log, readers wait only for recovery; with a rollback journal, for a commit.
  const db = openDatabase(site, { readOnly: true, timeout: 2 * SECOND });
  try {
    return { db, statement: prepareArrays(db, SNAPSHOT), inode };
  } catch (error) {
    db.close();
    throw error;
  }
}
