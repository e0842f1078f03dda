/** A throwaway PostgreSQL on loopback, for the tests, the lab and the benchmarks. @module */
import { dirname } from "node:path";
import { randomText } from "../../src/platform/ids.ts";
import { freePort, type Server, spawn, unprivileged } from "./process.ts";
import { capture } from "./task.ts";
import { requireTool } from "./tools.ts";

/** The superuser comes in through the socket, in a private folder. Everybody else has a password. */
const ACCESS = `local all postgres trust
local replication postgres trust
local all all scram-sha-256
host all all 127.0.0.1/32 scram-sha-256
`;

export class Postgres implements AsyncDisposable {
  readonly port = freePort();
  readonly address = `127.0.0.1:${this.port}`;
  readonly #bin = dirname(Deno.realPathSync(requireTool("postgres")));
  readonly #as: string[];
  server!: Server;

  /** `folder` is empty, and holds the socket and the data. */
  private constructor(readonly folder: string, readonly env?: Record<string, string>) {
    this.#as = unprivileged(this.program("postgres"), folder);
  }

  static async create(folder: string, settings: string[] = [], env?: Record<string, string>) {
    const postgres = new Postgres(folder, env);
    await postgres.#run(
      "initdb",
      "-D",
      "data",
      "-U",
      "postgres",
      "-E",
      "UTF8",
      "--no-locale",
      "-N",
    );
    Deno.writeTextFileSync(`${folder}/data/pg_hba.conf`, ACCESS);
    return await postgres.start(settings);
  }

  /** A streaming standby of this server. */
  async standby(folder: string): Promise<Postgres> {
    const standby = new Postgres(folder);
    await standby.#run(
      "pg_basebackup",
      ...this.#superuser(),
      "-D",
      "data",
      "-R",
      "-c",
      "fast",
      "-N",
    );
    return await standby.start();
  }

  async start(settings: string[] = []): Promise<this> {
    const own = ["listen_addresses=127.0.0.1", `port=${this.port}`];
    const all = [...own, `unix_socket_directories=${this.folder}`, ...settings];
    const argv = [this.program("postgres"), "-D", "data", ...all.flatMap((one) => ["-c", one])];
    const env = Object.entries(this.env ?? {}).map((pair) => pair.join("="));
    this.server = spawn([...this.#as, "env", ...env, ...argv], { cwd: this.folder });
    await this.server.waitFor(/ready to accept/);
    return this;
  }

  program(name: string): string {
    return `${this.#bin}/${name}`;
  }

  /** Runs statements as the superuser, and returns the rows as lines. */
  async sql(database: string, ...statements: string[]): Promise<string> {
    const options = ["-XAtq", "-v", "ON_ERROR_STOP=1", "-d", database, ...this.#superuser()];
    const commands = statements.flatMap((statement) => ["-c", statement]);
    return (await capture(this.program("psql"), [...options, ...commands])).trim();
  }

  /** Makes a database and its owner, who is no superuser, and writes `config/owner.url` in `home`. */
  async furnish(home: string, database: string, place = `${this.address}/${database}`) {
    const [owner, password] = [`${database}_owner`, randomText(32)];
    await this.sql(
      "postgres",
      "SET log_statement = none",
      `CREATE ROLE ${owner} LOGIN CREATEROLE PASSWORD '${password}'`,
      `CREATE DATABASE ${database} OWNER ${owner}`,
    );
    Deno.mkdirSync(`${home}/config`, { recursive: true, mode: 0o700 });
    const url = `postgresql://${owner}:${password}@${place}\n`;
    Deno.writeTextFileSync(`${home}/config/owner.url`, url, { mode: 0o600 });
  }

  /** At once, with no checkpoint. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.server.stop("SIGQUIT");
  }

  #superuser(): string[] {
    return ["-h", this.folder, "-p", `${this.port}`, "-U", "postgres"];
  }

  #run(name: string, ...args: string[]): Promise<string> {
    const [program, ...rest] = [...this.#as, this.program(name), ...args];
    return capture(program, rest, { cwd: this.folder });
  }
}
