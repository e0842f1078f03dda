// Where a story plays: a folder, and once it is on a cluster a database on a real PostgreSQL.
import { DatabaseSync } from "node:sqlite";
import postgres from "postgres";
import { startPostgres } from "../kit/cluster.ts";
import { clockAt, scratch, sh } from "../kit/process.ts";

/** A server whose clock can be set. */
export async function startServer() {
  const clock = `${scratch()}.clock`;
  function setClock(days) {
    Deno.writeTextFileSync(`${clock}.new`, offset(days), { mode: 0o644 });
    Deno.renameSync(`${clock}.new`, clock);
  }
  setClock(0);
  // It reads the file at each look at the clock, so it must do nothing by the clock on its own.
  const settings = ["fsync=off", "autovacuum=off", "checkpoint_timeout=1d", "scram_iterations=1"];
  const env = { ...clockAt(), FAKETIME_TIMESTAMP_FILE: clock, FAKETIME_NO_CACHE: "1" };
  return Object.assign(await startPostgres(settings, env), { setClock });
}

export const offset = (days) => `${days < 0 ? "" : "+"}${days}d`;

let databases = 0;

/** A subclass runs the programs and the gate. */
export class Place {
  dir = scratch();
  store = "edge";
  days = 0;
  #name = `story${++databases}`;
  #sql;
  #sqlite;
  #statements = new Map();

  /** With no `server`, the story stays on the edge. */
  constructor(server) {
    this.server = server;
    this.canMove = !!server;
    server?.setClock(0);
    Deno.mkdirSync(`${this.dir}/workers`);
  }

  async becomeCluster() {
    const { server } = this;
    await server.furnish(this.dir, this.#name);
    this.store = "cluster";
    this.#sql = postgres({
      path: `${server.folder}/.s.PGSQL.${server.port}`,
      user: "postgres",
      database: this.#name,
      max: 1,
      prepare: false,
      connection: { search_path: "peppermill" },
    });
    const { error } = await this.run(["setup", "init"]);
    if (error) throw new Error(error.message);
  }

  setClock(days) {
    this.days = days;
    this.server?.setClock(days);
  }

  rows(query) {
    if (this.#sql) return this.#sql.unsafe(query).then((rows) => [...rows]);
    this.#sqlite ??= new DatabaseSync(`${this.dir}/state/peppermill.db`, { readOnly: true });
    return this.#statements.getOrInsertComputed(query, () => this.#sqlite.prepare(query)).all();
  }

  async backUp() {
    if (this.#sql) return await sh(`${this.#client("pg_dump")} --clean --if-exists`);
    return (await this.run(["backup"], { raw: true })).bytes;
  }

  async export() {
    return (await this.run(["export"], { raw: true })).bytes;
  }

  /** Gives the input for `restore`. */
  async lose(copy) {
    if (this.#sql) {
      return void await sh(`${this.#client("psql")} -1q -v ON_ERROR_STOP=1`, { stdin: copy });
    }
    this.#sqlite?.close();
    this.#sqlite = undefined;
    this.#statements.clear();
    Deno.removeSync(`${this.dir}/state`, { recursive: true });
    return copy;
  }

  #client(program) {
    const { server } = this;
    return `${
      server.program(program)
    } -h ${server.folder} -p ${server.port} -U postgres -d ${this.#name}`;
  }

  async close() {
    this.#sqlite?.close();
    await this.#sql?.end();
    if (this.#sql) await this.server.sql("postgres", `DROP DATABASE ${this.#name} WITH (FORCE)`);
    Deno.removeSync(this.dir, { recursive: true });
  }
}

/** A command's outcome, from its exit status and what it printed with `--json`. */
export function outcomeOf(code, bytes, stderr, raw) {
  if (raw && code !== 0) throw new Error(stderr);
  const [result, { error } = {}] = [raw ? "" : new TextDecoder().decode(bytes), stderr]
    .map((text) => text ? JSON.parse(text) : undefined);
  return { code, bytes, result, error };
}
