// Homes on a real PostgreSQL.
import postgres from "postgres";
import { Postgres } from "../../scripts/lib/postgres.ts";
import { findTool } from "../../scripts/lib/tools.ts";
import { build, Home } from "./home.ts";
import { clockAt, scratch, sh, testWith } from "./process.ts";

export const PROGRAMS = {
  admin: "peppermill-admin",
  gc: "peppermill-cluster-gc",
  gate: "peppermill-cluster-gate",
  setup: "peppermill-setup",
  deliver: "peppermill-deliver",
  request: "peppermill-request",
  execute: "peppermill-worker-executor",
  package: "peppermill-package",
  converge: "peppermill-package-executor",
  collect: "peppermill-output-gc",
  retire: "peppermill-output-retire",
};

export const startPostgres = (settings, env) => Postgres.create(scratch(), settings, env);

let databases = 0;

/** A home with a database of its own, and `config/owner.url`. */
export async function emptyCluster(server, { hosts = [server.address], place, site, name } = {}) {
  const home = new Home({ bin: build({ ...site, postgres: { hosts, ...site?.postgres } }) });
  await attach(home, server, place ?? ((name) => `${hosts}/${name}`), name);
  return home;
}

/** The same, set up and with its first pepper. */
export async function readyCluster(server, options) {
  const home = await emptyCluster(server, options);
  await home.ok("setup init");
  home.firstKey = (await home.ok("init")).keyId;
  return home;
}

async function attach(home, server, place, name = `db${++databases}`) {
  const client = (program) =>
    `${server.program(program)} -h ${server.folder} -p ${server.port} -U postgres -d ${name}`;
  Object.assign(home, {
    programs: PROGRAMS,
    name,
    client,
    /** As the superuser. */
    sql: (...statements) => server.sql(name, "SET search_path = peppermill", ...statements),
    dump: (options = "") => sh(`${client("pg_dump")} ${options}`),
    load: (dump) => sh(`${client("psql")} -v ON_ERROR_STOP=1`, { stdin: dump }),
    /** A connection as one of its roles. */
    connect: (role) =>
      postgres(home.read(`config/${role}.url`).trim(), {
        max: 1,
        onnotice() {},
        connection: { search_path: "peppermill" },
      }),
  });
  await server.furnish(home.dir, name, place(name));
}

/** What a gate answers to each of some named tokens or credentials, under the same names. */
export async function statusesAt(gate, named) {
  const statuses = await gate.statuses(...Object.values(named));
  return Object.fromEntries(Object.keys(named).map((name, i) => [name, statuses[i]]));
}

/** Declares tests that share one server, which starts with the first of them. */
export function withPostgres(settings) {
  let started;
  Deno.test.afterAll(async () => await (await started)?.[Symbol.asyncDispose]());
  return (name, fn, needs = []) =>
    testWith(
      ["postgres", ...needs],
      name,
      async () => fn(await (started ??= startPostgres(settings))),
    );
}

/**
 * Runs the edge's test files again, with every home on a cluster. Where a test sets a clock, it is
 * the server's that changes: the commands' own stays right.
 */
export async function runOnCluster(...files) {
  if (!findTool("postgres") || !findTool("faketime")) {
    return testWith(["postgres", "faketime"], `on a cluster: ${files.join(", ")}`);
  }
  const clock = `${scratch()}.clock`;
  function setClock(time) {
    Deno.writeTextFileSync(`${clock}.new`, time, { mode: 0o644 });
    Deno.renameSync(`${clock}.new`, clock);
  }
  setClock("+0");
  const env = { ...clockAt(), FAKETIME_TIMESTAMP_FILE: clock, FAKETIME_NO_CACHE: "1" };
  const server = await startPostgres([], env);
  Deno.test.afterAll(() => server[Symbol.asyncDispose]());
  Home.cluster = {
    site: { postgres: { hosts: [server.address] } },
    setClock,
    async prepare(home) {
      await attach(home, server, (name) => `${server.address}/${name}`);
      const setup = new Deno.Command(`${home.bin}/peppermill-setup`, {
        args: ["init"],
        cwd: home.dir,
      });
      const { success, stderr } = await setup.output();
      if (!success) throw new Error(new TextDecoder().decode(stderr));
    },
  };
  for (const file of files) await import(`../${file}_test.ts`);
}
