/** A pool of connections that proves its readiness, and does so again whenever one closes. @module */
import postgres from "postgres";
import { fieldOf, type Value } from "../../core/sql/query.ts";
import { formatAddress } from "../../platform/address.ts";
import { LARGEST_PEM, readPublic } from "../../platform/input.ts";
import { pause, SECOND, within } from "../../platform/time.ts";
import { CA_FILE, type ClusterSite, type Login } from "../../site/site.ts";
import type { Send } from "./connection.ts";
import { busy, explainPostgres, lost, troubleOf } from "./errors.ts";
import { readiness } from "./readiness.ts";
import { readTarget, type Target } from "./url.ts";

export interface DatabaseOptions {
  connections?: number;
  /** How long a statement may go unanswered before the connection counts as lost. */
  replyTimeout?: number;
  /** Gives the database's format, if it may be used. The default is the login's whole readiness. */
  prove?(send: Send): Promise<number>;
}

type Pool = postgres.Sql;

/** `proved` resolves to the database's format, and `users` counts the calls under way. */
interface ProvedPool {
  pool: Pool;
  proved: Promise<number>;
  users: number;
}

const CONNECT_TIMEOUT = 3 * SECOND;

/** The pause after so many failures in a row. It is random, so that processes do not retry in step. */
function backoff(failures: number): number {
  return Math.min(100 * 2 ** failures, SECOND) * (1 + Math.random()) / 2;
}

/** PostgreSQL's type IDs. The server infers an `unknown`, which saves asking it for the type. */
const [UNKNOWN, TEXT_ARRAY, BYTEA, INT8] = [705, 1009, 17, 20];

export class Database implements AsyncDisposable {
  readonly site: ClusterSite;
  readonly #login: Login;
  readonly #options: Required<DatabaseOptions>;
  #sessions = 0;
  #current?: ProvedPool;
  #failures = 0;
  #nextAttempt = 0;
  #backingOff?: Promise<unknown>;

  /** It reads its file and connects only when it is first used. */
  constructor(site: ClusterSite, login: Login, options: DatabaseOptions = {}) {
    this.site = site;
    this.#login = login;
    const replyTimeout = site.postgres.timeout + 2 * SECOND;
    this.#options = { connections: 1, replyTimeout, prove: readiness(login), ...options };
  }

  /** Resolves to the database's format, once readiness is proved. */
  ready(): Promise<number> {
    return this.#use(({ proved }) => proved);
  }

  /** Proves readiness again on the open connections, for use after a migration. */
  reprove(): Promise<number> {
    return this.#use((current) => current.proved = this.#prove(current.pool));
  }

  /** Sends a statement as a transaction of its own. */
  readonly send: Send = (text, values) =>
    this.#use(({ pool }) => this.#sender(pool, pool)(text, values));

  /** Keeps one connection for `work`. */
  session<T>(work: (send: Send) => Promise<T>): Promise<T> {
    return this.#use(async ({ pool }) => {
      const { connections, replyTimeout } = this.#options;
      const reserving = pool.reserve();
      // A long wait behind other sessions means that the pool is busy, not that the server is gone.
      const queued = this.#sessions++ >= connections;
      try {
        const late = queued ? busy : undefined;
        const reserved = await this.#awaitReply(pool, reserving, replyTimeout, late);
        return await work(this.#sender(pool, reserved));
      } finally {
        this.#sessions--;
        reserving.then((reserved) => reserved.release(), () => {});
      }
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const pool = this.#current?.pool;
    this.#current = undefined;
    await pool?.end({ timeout: 1 });
  }

  /** Runs `work` once readiness is proved. The last user of a pool that was replaced ends it. */
  async #use<T>(work: (current: ProvedPool) => Promise<T>): Promise<T> {
    if (!this.#current) await this.#backOff();
    const current = this.#current ??= this.#connect();
    current.users++;
    try {
      await current.proved;
      return await work(current);
    } finally {
      if (--current.users === 0 && current !== this.#current) this.#drop(current.pool);
    }
  }

  /** All calls that come after a failure wait together, and then share one attempt. */
  #backOff(): Promise<unknown> | undefined {
    const left = this.#nextAttempt - performance.now();
    if (left > 0) this.#backingOff ??= pause(left).then(() => this.#backingOff = undefined);
    return this.#backingOff;
  }

  #connect(): ProvedPool {
    // The file is read each time, so that a new password or CA needs no restart.
    const target = () => readTarget(this.site, this.#login);
    const pool = connect(this.site, target, this.#options.connections, () => this.#replace(pool));
    return { pool, proved: this.#prove(pool, pool.options.host.length), users: 0 };
  }

  /** The driver would reconnect without a proof, so later calls get a new pool. */
  #replace(pool: Pool): void {
    if (this.#current?.pool !== pool) return;
    if (this.#current.users === 0) this.#drop(pool);
    this.#current = undefined;
  }

  async #prove(pool: Pool, servers = 0): Promise<number> {
    const replyTimeout = this.#options.replyTimeout + servers * CONNECT_TIMEOUT;
    try {
      const format = await this.#options.prove(this.#sender(pool, pool, replyTimeout));
      this.#failures = 0;
      return format;
    } catch (error) {
      this.#nextAttempt = performance.now() + backoff(++this.#failures);
      this.#drop(pool);
      throw error;
    }
  }

  #sender(pool: Pool, through: Pick<Pool, "unsafe">, replyTimeout?: number): Send {
    const typed = (value: Value) =>
      pool.typed(
        value,
        Array.isArray(value) ? TEXT_ARRAY : value instanceof Uint8Array ? BYTEA : UNKNOWN,
      );
    return async <Row>(text: string, values: Value[] = []) => {
      const sent = through.unsafe(text, values.map(typed));
      const result = await this.#awaitReply(pool, sent, replyTimeout);
      // Several statements give a list of results, of which the last is wanted.
      return (Array.isArray(result[0]) ? result.at(-1) : result) as Row[];
    };
  }

  /**
   * A late statement is abandoned with its connection, and never cancelled: a cancelled COMMIT
   * would report success without waiting for the standby.
   */
  async #awaitReply<T>(
    pool: Pool,
    pending: Promise<T>,
    replyTimeout = this.#options.replyTimeout,
    late: () => Error = () => lost(`no reply in ${replyTimeout / SECOND} s`),
  ): Promise<T> {
    try {
      return await within(replyTimeout, pending, late);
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
function connect(site: ClusterSite, target: () => Target, max: number, onclose: () => void): Pool {
  const { user, database, servers, tls, binding } = target();
  const file = tls && readPublic(`${site.folders.config}/${CA_FILE}`, LARGEST_PEM);
  const ca = file ? new TextDecoder().decode(file) : undefined;
  return postgres({
    host: servers.map(({ host }) => host) as never,
    port: servers.map(({ port }) => port) as never,
    path: servers[0].host.startsWith("/") ? formatAddress(servers[0]) : undefined,
    user,
    // A pool that grows opens connections later, when the password may have changed.
    pass: () => target().password,
    database,
    ssl: tls && { ca, rejectUnauthorized: true },
    ...binding && { channel_binding: binding },
    target_session_attrs: "read-write",
    max,
    connect_timeout: CONNECT_TIMEOUT / SECOND,
    // An aged connection would be replaced at the next host, which may be a silent standby.
    max_lifetime: null,
    // The driver itself tries again while the server is full, or hangs up without a word.
    backoff: (failures) => backoff(failures) / SECOND,
    onclose,
    prepare: false,
    fetch_types: false,
    onnotice() {},
    connection: { application_name: "peppermill" },
    types: { int8: { to: INT8, from: [INT8], parse: Number, serialize: String } },
    transform: { column: { from: fieldOf } },
  });
}
