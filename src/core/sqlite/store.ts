import type { DatabaseSync } from "node:sqlite";
import { PeppermillError } from "../../platform/errors.ts";
import { lookAt, makePrivate } from "../../platform/files.ts";
import type { EdgeSite } from "../../site/site.ts";
import { readHeartbeat } from "../files/heartbeat.ts";
import { type HomeState, notServing } from "../ledger/home_state.ts";
import type { Store } from "../ledger/mutation.ts";
import type { Connection } from "../sql/query.ts";
import { whenFree } from "./busy.ts";
import { SqliteConnection, WRITE_TIMEOUT } from "./connection.ts";
import { closeOrphans, inodeOf, watchLog } from "./log_files.ts";
import { closeOnError, databasePath, explainSqlite, openDatabase } from "./open.ts";

/** The process runs one transaction at a time, because each holds its connection. */
let queue: Promise<unknown> = Promise.resolve();

/** When the last write got through. Calls that queue behind a held lock share one wait for it. */
let lastWrite = 0;

export interface SqliteStore<Tx> extends Store<Tx>, Disposable {
  /** The same database, which also writes while the home is rewound or moved. */
  inAnyState: Store<Tx>;
}

/** The home's database, opened at the first transaction. `ports` builds what a transaction offers. */
export function sqliteStore<Tx>(site: EdgeSite, ports: (db: Connection) => Tx): SqliteStore<Tx> {
  const path = databasePath(site);
  return storeOver(site, path, ports, (lenient) => {
    // A gate reopens these files after a write, and would lock everybody out if they were not private.
    if (lenient) [site.folders.state, path, `${path}-wal`, `${path}-shm`].forEach(makePrivate);
    const db = openDatabase(site, { readOnly: false, timeout: 0, lenient });
    return closeOnError(db, () => configure(db, site.sqlite.journal));
  });
}

export function configure(db: DatabaseSync, journal: EdgeSite["sqlite"]["journal"]): void {
  // Truncation, unlike deletion, ends a rollback journal durably under FULL.
  const mode = journal === "wal" ? "wal" : "truncate";
  db.exec(`PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -32768; PRAGMA journal_size_limit = ${64 << 20}`);
  db.prepare(`PRAGMA journal_mode = ${mode}`).get();
  // After a change of mode, the log's files appear only with the next read.
  db.prepare("PRAGMA user_version").get();
}

/** Each transaction runs on the file that has the name `path` then, even if it was replaced. */
export function storeOver<Tx>(
  site: EdgeSite,
  path: string,
  ports: (db: Connection) => Tx,
  open: (lenient: boolean) => DatabaseSync,
): SqliteStore<Tx> {
  type Opened = { db: SqliteConnection; tx: Tx; file: string };
  let opened: Opened | undefined;

  /** It includes the mode, so that a file which was opened to others is checked again. */
  function currentFile(): string {
    const info = lookAt(path);
    return `${inodeOf(info)} ${info?.mode}`;
  }

  function close(): void {
    opened?.db.close();
    opened = undefined;
  }

  function connect(lenient: boolean): Opened {
    closeOrphans(path);
    if (opened?.db.isOpen && opened.file === currentFile()) return opened;
    close();
    const handle = open(lenient);
    const db = new SqliteConnection(handle, path, () => readHeartbeat(site.folders.usage));
    watchLog(handle, path);
    return opened = { db, tx: ports(db), file: currentFile() };
  }

  function enqueue<T>(
    lenient: boolean,
    run: (now: Opened, since: number) => Promise<T>,
  ): Promise<T> {
    const asked = performance.now();
    const result = queue.then(async () => {
      const since = Math.max(asked, lastWrite);
      return run(await whenFree(path, WRITE_TIMEOUT, () => connect(lenient), since), since);
    }).catch((error) => Promise.reject(explainSqlite(error)));
    queue = result.catch(() => {});
    return result;
  }

  function view({ lenient, readOnlyIn }: { lenient: boolean; readOnlyIn: HomeState[] }): Store<Tx> {
    return {
      read: (work) => enqueue(lenient, ({ db, tx }, since) => db.read(() => work(tx), since)),
      write: (work) =>
        enqueue(lenient, async ({ db, tx, file }, since) => {
          const result = await db.write(async () => {
            if (db.state !== "serving" && readOnlyIn.includes(db.state)) throw notServing(db.state);
            return await work(tx);
          }, since);
          lastWrite = performance.now();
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
    ...view({ lenient: false, readOnlyIn: ["rewound", "moved"] }),
    lenient: view({ lenient: true, readOnlyIn: ["moved"] }),
    inAnyState: view({ lenient: false, readOnlyIn: [] }),
    [Symbol.dispose]: close,
  };
}
