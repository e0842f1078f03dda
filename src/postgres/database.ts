/** A pool of connections that has proved its readiness, and proves it anew after each loss. @module */
import postgres from "postgres";
import { LARGEST_PEM, readPublic } from "../core/input.ts";
import { CA_FILE, type ClusterSite, formatAddress } from "../core/site.ts";
import { SECOND, within } from "../core/time.ts";
import { camelCase, type Value } from "../sql/query.ts";
import { busy, explainPostgres, lost, troubleOf } from "./errors.ts";
import { readiness } from "./readiness.ts";
import type { Login } from "./roles.ts";
import { readTarget, type Target } from "./url.ts";

/** Sends one statement with its values, or without values several, and gives the last one's rows. */
export type Send = <Row>(text: string, values?: Value[]) => Promise<Row[]>;

export interface DatabaseOptions {
  connections?: number;
  /** How long a statement may go unanswered before the connection counts as lost. */
  patience?: number;
  /** Gives the database's format, if it may be used. The default is the login's whole readiness. */
  prove?(send: Send): Promise<number>;
}

type Pool = postgres.Sql;

const CONNECT_TIMEOUT = 3 * SECOND;

/** The types of values. With `unknown` the server infers one, and need not be asked first. */
const [UNKNOWN, TEXT_ARRAY, BYTEA, INT8] = [705, 1009, 17, 20];

export class Database implements AsyncDisposable {
  readonly site: ClusterSite;
  readonly #login: Login;
  readonly #options: Required<DatabaseOptions>;
  #sessions = 0;
  #current?: { pool: Pool; proved: Promise<number> };

  /** It reads its file and connects only when it is first used. */
  constructor(site: ClusterSite, login: Login, options: DatabaseOptions = {}) {
    [this.site, this.#login] = [site, login];
    const patience = site.postgres.timeout + 2 * SECOND;
    this.#options = { connections: 1, patience, prove: readiness(login), ...options };
  }

  /** Resolves to the database's format, once readiness is proved. */
  async ready(): Promise<number> {
    return await this.#connect().proved;
  }

  /** Proves readiness anew, on the connections that are open. A migration makes that necessary. */
  reprove(): Promise<number> {
    const current = this.#connect();
    return current.proved = this.#prove(current.pool);
  }

  /** A statement that is a transaction of its own. */
  readonly send: Send = async (text, values) => {
    const pool = await this.#open();
    return this.#sender(pool, pool)(text, values);
  };

  /** Keeps one connection for `work`. */
  async session<T>(work: (send: Send) => Promise<T>): Promise<T> {
    const pool = await this.#open();
    const { connections, patience } = this.#options;
    // A long wait behind other sessions says nothing of the server. They have guards of their own.
    const [reserving, queued] = [pool.reserve(), this.#sessions++ >= connections];
    try {
      const reserved = await this.#guard(pool, reserving, patience, queued ? busy : undefined);
      return await work(this.#sender(pool, reserved));
    } finally {
      this.#sessions--;
      reserving.then((reserved) => reserved.release(), () => {});
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#current?.pool.end({ timeout: 1 });
    this.#current = undefined;
  }

  async #open(): Promise<Pool> {
    const { pool, proved } = this.#connect();
    await proved;
    return pool;
  }

  #connect(): { pool: Pool; proved: Promise<number> } {
    if (this.#current) return this.#current;
    // Read each time, so that a new password or CA needs no restart.
    const target = readTarget(this.site, this.#login);
    const pool = connect(this.site, target, this.#options.connections);
    return this.#current = { pool, proved: this.#prove(pool, target.servers.length) };
  }

  #prove(pool: Pool, servers = 0): Promise<number> {
    const patience = this.#options.patience + servers * CONNECT_TIMEOUT;
    const proved = this.#options.prove(this.#sender(pool, pool, patience));
    proved.catch(() => this.#drop(pool));
    return proved;
  }

  #sender(pool: Pool, through: Pick<Pool, "unsafe">, patience?: number): Send {
    const typed = (value: Value) =>
      pool.typed(
        value,
        Array.isArray(value) ? TEXT_ARRAY : value instanceof Uint8Array ? BYTEA : UNKNOWN,
      );
    return async <Row>(text: string, values: Value[] = []) => {
      const result = await this.#guard(pool, through.unsafe(text, values.map(typed)), patience);
      return (Array.isArray(result[0]) ? result.at(-1) : result) as Row[];
    };
  }

  /**
   * A late statement is abandoned with its connection, and never cancelled: a cancelled COMMIT
   * would report success without waiting for the standby.
   */
  async #guard<T>(
    pool: Pool,
    pending: Promise<T>,
    patience = this.#options.patience,
    late: () => Error = () => lost(`no reply in ${patience / SECOND} s`),
  ): Promise<T> {
    try {
      return await within(patience, pending, late);
    } catch (thrown) {
      const error = explainPostgres(thrown);
      if (troubleOf(error) === "lost") this.#drop(pool);
      throw error;
    }
  }

  #drop(pool: Pool): void {
    if (this.#current?.pool === pool) this.#current = undefined;
    pool.end({ timeout: 0 });
  }
}

/** Nothing here outlives a transaction, so a pooler may hand each one to another session. */
function connect(site: ClusterSite, target: Target, max: number): Pool {
  const { user, password, database, servers, tls, binding } = target;
  const file = tls && readPublic(`${site.folders.config}/${CA_FILE}`, LARGEST_PEM);
  const ca = file ? new TextDecoder().decode(file) : undefined;
  return postgres({
    host: servers.map(({ host }) => host) as never,
    port: servers.map(({ port }) => port) as never,
    path: servers[0].host.startsWith("/") ? formatAddress(servers[0]) : undefined,
    user,
    pass: () => password,
    database,
    ssl: tls && { ca, rejectUnauthorized: true },
    ...binding && { channel_binding: binding },
    target_session_attrs: "read-write",
    max,
    connect_timeout: CONNECT_TIMEOUT / SECOND,
    // A replacement would be opened at the next host, which may be a standby that is silent.
    max_lifetime: null,
    backoff: () => 0,
    prepare: false,
    fetch_types: false,
    onnotice() {},
    connection: { application_name: "peppermill" },
    types: { int8: { to: INT8, from: [INT8], parse: Number, serialize: String } },
    transform: { column: { from: camelCase } },
  });
}
