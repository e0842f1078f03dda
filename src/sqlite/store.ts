import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";
import type { Clock, Store } from "../core/mutation.ts";
import type { EdgeSite } from "../core/site.ts";
import { SECOND } from "../core/time.ts";
import { camelCase, type Connection, type Query, snakeCase, type Value } from "../sql/query.ts";
import { explainSqlite, openDatabase, prepareArrays } from "./open.ts";

/** How long a command waits for another process's write. */
export const WRITE_TIMEOUT = 30 * SECOND;

/**
 * Transactions take turns across the whole process. SQLite waits for a lock by blocking the
 * thread, which would never let a second connection's holder finish.
 */
let turn: Promise<unknown> = Promise.resolve();

/** The home's database, opened at the first transaction. `ports` builds what a transaction offers. */
export function sqliteStore<Tx>(
  site: EdgeSite,
  ports: (db: Connection) => Tx,
): Store<Tx> & Disposable {
  return storeOver(() => {
    const db = openDatabase(site, { readOnly: false, timeout: WRITE_TIMEOUT });
    configure(db, site.sqlite.journal);
    return db;
  }, ports);
}

export function configure(db: DatabaseSync, journal: EdgeSite["sqlite"]["journal"]): void {
  // Truncation, unlike deletion, ends a rollback journal durably under FULL.
  const mode = journal === "wal" ? "wal" : "truncate";
  db.exec(`PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -32768; PRAGMA journal_size_limit = ${64 << 20}`);
  db.prepare(`PRAGMA journal_mode = ${mode}`).get();
}

export function storeOver<Tx>(
  open: () => DatabaseSync,
  ports: (db: Connection) => Tx,
): Store<Tx> & Disposable {
  let opened: { db: SqliteConnection; tx: Tx } | undefined;

  function transact<T>(begin: string, work: (tx: Tx) => Promise<T>): Promise<T> {
    const result = turn.then(() => {
      if (!opened) {
        const db = new SqliteConnection(open());
        opened = { db, tx: ports(db) };
      }
      const { db, tx } = opened;
      return db.transact(begin, () => work(tx));
    }).catch((error) => Promise.reject(explainSqlite(error)));
    turn = result.catch(() => {});
    return result;
  }

  return {
    read: (work) => transact("BEGIN", work),
    write: (work) => transact("BEGIN IMMEDIATE", work),
    [Symbol.dispose]() {
      opened?.db.close();
      opened = undefined;
    },
  };
}

class SqliteConnection implements Connection {
  readonly #db: DatabaseSync;
  readonly #statements = new Map<string, { statement: StatementSync; names: string[] }>();

  constructor(db: DatabaseSync) {
    this.#db = db;
  }

  async transact<T>(begin: string, work: () => Promise<T>): Promise<T> {
    this.#prepare(begin).statement.run();
    try {
      const result = await work();
      this.#prepare("COMMIT").statement.run();
      return result;
    } finally {
      if (this.#db.isTransaction) this.#db.exec("ROLLBACK");
    }
  }

  all<Row>(query: Query): Promise<Row[]> {
    const values: Value[] = [];
    const { statement, names } = this.#prepare(
      query.render(
        values,
        (value) => Array.isArray(value) ? "(SELECT value FROM json_each(?))" : "?",
      ),
    );
    const bound = values.map((value) =>
      Array.isArray(value) ? JSON.stringify(value) : value as string
    );
    return Promise.resolve((statement.all(...bound) as unknown as unknown[][]).map((cells) => {
      const row: Record<string, unknown> = {};
      names.forEach((name, i) => row[name] = cells[i]);
      return row as Row;
    }));
  }

  insert<Row>(table: string, columns: readonly (keyof Row & string)[], rows: Row[]): Promise<void> {
    // Each statement copies the pages that it touches, so that it can be undone. Many rows share that.
    let done = 0;
    for (const size of [128, 16, 1]) {
      if (rows.length - done < size) continue;
      const tuples = Array(size).fill(`(${columns.map(() => "?")})`);
      const { statement } = this.#prepare(
        `INSERT INTO ${table} (${columns.map(snakeCase)}) VALUES ${tuples}`,
      );
      while (rows.length - done >= size) {
        const values: SQLInputValue[] = [];
        for (const row of rows.slice(done, done += size)) {
          for (const name of columns) values.push((row[name] ?? null) as SQLInputValue);
        }
        statement.run(...values);
      }
    }
    return Promise.resolve();
  }

  clock(): Promise<Clock> {
    const last = this.#prepare("SELECT at FROM audit ORDER BY seq DESC LIMIT 1").statement.get();
    return Promise.resolve({ now: Date.now(), mark: (last?.[0] as number) ?? null });
  }

  close(): void {
    this.#db.close();
  }

  #prepare(text: string): { statement: StatementSync; names: string[] } {
    let prepared = this.#statements.get(text);
    if (!prepared) {
      const statement = prepareArrays(this.#db, text);
      prepared = { statement, names: statement.columns().map(({ name }) => camelCase(name)) };
      this.#statements.set(text, prepared);
    }
    return prepared;
  }
}
