import type { DatabaseSync } from "node:sqlite";
import { PeppermillError } from "../core/errors.ts";
import { lookAt, makePrivate } from "../core/files.ts";
import { notServing } from "../core/home_state.ts";
import type { Store } from "../core/mutation.ts";
import type { EdgeSite } from "../core/site.ts";
import type { Connection } from "../sql/query.ts";
import { readHeartbeat } from "../usage/heartbeat_file.ts";
import { SqliteConnection, WRITE_TIMEOUT } from "./connection.ts";
import { databasePath, explainSqlite, openDatabase } from "./open.ts";

/** Transactions take turns across the whole process, because each holds its connection. */
let turn: Promise<unknown> = Promise.resolve();

export interface SqliteStore<Tx> extends Store<Tx>, Disposable {
  /** As `lenient`, and also for a home that was moved. */
  unfenced: Store<Tx>;
}

/** The home's database, opened at the first transaction. `ports` builds what a transaction offers. */
export function sqliteStore<Tx>(site: EdgeSite, ports: (db: Connection) => Tx): SqliteStore<Tx> {
  const path = databasePath(site);
  return storeOver(site, path, ports, (lenient) => {
    // Once something was written, a gate would refuse these files and lock everybody out.
    if (lenient) [site.folders.state, path, `${path}-wal`, `${path}-shm`].forEach(makePrivate);
    const db = openDatabase(site, { readOnly: false, timeout: WRITE_TIMEOUT, lenient });
    configure(db, site.sqlite.journal);
    return db;
  });
}

export function configure(db: DatabaseSync, journal: EdgeSite["sqlite"]["journal"]): void {
  // Truncation, unlike deletion, ends a rollback journal durably under FULL.
  const mode = journal === "wal" ? "wal" : "truncate";
  db.exec(`PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -32768; PRAGMA journal_size_limit = ${64 << 20}`);
  db.prepare(`PRAGMA journal_mode = ${mode}`).get();
}

/** It follows `path`: a transaction always runs on the file that has that name. */
export function storeOver<Tx>(
  site: EdgeSite,
  path: string,
  ports: (db: Connection) => Tx,
  open: (lenient: boolean) => DatabaseSync,
): SqliteStore<Tx> {
  type Opened = { db: SqliteConnection; tx: Tx; file: string };
  let opened: Opened | undefined;

  function currentFile(): string {
    const info = lookAt(path);
    return `${info?.dev} ${info?.ino} ${info?.mode}`;
  }

  function close(): void {
    opened?.db.close();
    opened = undefined;
  }

  function inTurn<T>(lenient: boolean, run: (now: Opened) => Promise<T>): Promise<T> {
    const result = turn.then(() => {
      if (opened?.file !== currentFile()) close();
      if (!opened) {
        const db = new SqliteConnection(open(lenient), () => readHeartbeat(site.folders.usage));
        opened = { db, tx: ports(db), file: currentFile() };
      }
      return run(opened);
    }).catch((error) => Promise.reject(explainSqlite(error)));
    turn = result.catch(() => {});
    return result;
  }

  /** `barred` names the states in which it refuses to write. */
  function view(lenient: boolean, barred: string[]): Store<Tx> {
    return {
      read: (work) => inTurn(lenient, ({ db, tx }) => db.read(() => work(tx))),
      write: (work) =>
        inTurn(lenient, async ({ db, tx, file }) => {
          const result = await db.write(async () => {
            if (db.state !== "serving" && barred.includes(db.state)) throw notServing(db.state);
            return await work(tx);
          });
          if (file === currentFile()) return result;
          throw new PeppermillError(
            "store_unavailable",
            `${path} was moved or replaced during the change, which went into the old file.`,
            "Run it again.",
          );
        }),
    };
  }

  return {
    ...view(false, ["rewound", "moved"]),
    lenient: view(true, ["moved"]),
    unfenced: view(false, []),
    [Symbol.dispose]: close,
  };
}
