import assert from "node:assert/strict";
import { ROLE_NAMES } from "../../../src/cluster/postgres/roles.ts";
import { readyCluster, withPostgres } from "../../kit/cluster.ts";

const test = withPostgres();

/**
 * Written out, so that a change to the table of roles has to be made twice. The columns are admin,
 * runtime, key-gc, the Worker manager and executor, the package manager and executor, output-app,
 * output-gc and output-retire. S, I, U, D and T are the verbs; in lower case, on some columns only.
 */
const ALLOWED = `
activations          I    -    -    -    -    -    -    -    -    -
all_locators         SI   -    -    -    -    -    -    -    -    -
audiences            -    -    -    SI   -    SI   -    -    -    -
audit                SI   -    I    I    I    I    I    -    I    I
clock                S    S    S    S    S    S    S    S    S    S
credential_versions  SI   -    s    -    I    -    -    -    -    -
credentials          S    -    s    -    S    -    -    -    -    -
deliveries           SI   -    -    -    SI   -    -    -    -    -
destructions         -    -    SIu  -    -    -    -    -    -    -
disabled_identities  S    -    -    S    S    S    S    -    -    -
discarded_stages     SI   -    -    -    SI   -    -    -    -    -
gates                S    SIUD -    -    -    -    -    -    -    -
handover_steps       SI   -    -    -    SI   -    -    -    -    -
handovers            SI   -    su   -    SI   -    -    -    -    -
home                 -    -    -    -    -    -    -    -    -    -
identities           SI   -    -    -    SI   -    -    -    -    -
identity_changes     I    -    -    -    -    -    -    -    -    -
imports              SIuD -    -    -    s    -    -    -    -    -
key_reservations     SI   -    -    -    -    -    -    -    -    -
keys                 SIu  s    SI   -    S    -    -    -    -    -
last_used            S    SIU  -    -    -    -    -    -    -    -
locators             S    -    -    -    -    -    -    -    -    -
migrations           S    S    S    S    S    S    S    S    S    S
mutations            SI   -    SI   -    SI   -    -    -    SI   SI
output_destructions  -    -    -    -    -    -    -    -    -    SIu
output_holds         -    -    -    -    -    -    -    SID  -    -
output_keys          -    -    -    -    -    -    -    s    -    SIu
output_tombstones    -    -    -    -    -    -    -    -    -    -
outputs              -    -    -    -    -    -    -    S    sD   s
package_consumptions -    -    -    -    -    S    SI   -    -    -
package_decisions    -    -    -    -    -    SI   S    -    -    -
package_installs     -    -    -    -    -    S    SIu  -    -    -
package_keysets      -    -    -    -    -    SI   -    -    -    -
package_plans        -    -    -    -    -    SI   S    -    -    -
package_proposals    -    -    -    -    -    SI   S    -    -    -
package_quotas       -    -    -    -    -    SIU  -    -    -    -
projects             -    -    -    -    -    -    -    -    -    -
role_bindings        -    -    -    S    S    S    S    -    -    -
runs                 -    -    -    -    -    -    -    -    -    -
schema_objects       S    S    S    S    S    S    S    S    S    S
turn                 SU   -    SU   SU   SU   SU   SU   -    SU   SU
verifiable_locators  -    -    -    -    -    -    -    -    -    -
witness              SIU  S    S    S    S    S    S    S    S    S
worker_consumptions  -    -    -    S    SI   -    -    -    -    -
worker_decisions     -    -    -    SI   S    -    -    -    -    -
worker_keysets       -    -    -    SI   -    -    -    -    -    -
worker_plans         -    -    -    SI   S    -    -    -    -    -
worker_proposals     -    -    -    SI   S    -    -    -    -    -
worker_quotas        -    -    -    SIU  -    -    -    -    -    -
worker_sessions      -    -    -    -    -    -    -    -    -    -`;

/** Whether the statement gets past the check of privileges. Nothing that it does is kept. */
async function may(sql, statement) {
  const { code } = await sql.begin((tx) => tx.unsafe(statement).then(() => Promise.reject({})))
    .catch((error) => error);
  // A view takes no TRUNCATE or trigger, whoever asks.
  const refused = code === "42501" || code === "42809";
  assert.ok(!code?.startsWith("42") || refused, `${statement}: ${code}`);
  return !refused;
}

test("each role can use each table with exactly its own verbs, and create nothing", async (server) => {
  const home = await readyCluster(server);
  await home.sql("CREATE TABLE public.runs (id int, output text)");
  const tables = (await home.sql(`
    SELECT table_schema, table_name, string_agg(column_name, '|') FROM information_schema.columns
    WHERE table_schema IN ('peppermill', 'public') GROUP BY 1, 2 ORDER BY 2`))
    .split("\n").map((line) => line.split("|"));
  const found = tables.map(([, name]) => [name]);
  for (const role of ROLE_NAMES) {
    await using sql = home.connect(role);
    for (const [i, [schema, name, ...columns]] of tables.entries()) {
      const table = `${schema}.${name}`;
      const verbs = {
        S: columns.map((column) => `SELECT ${column} FROM ${table}`),
        I: columns.map((column) => `INSERT INTO ${table} (${column}) VALUES (DEFAULT)`),
        U: columns.map((column) => `UPDATE ${table} SET ${column} = DEFAULT`),
        D: [`DELETE FROM ${table}`],
        T: [`TRUNCATE ${table} CASCADE`],
        A: [`ALTER TABLE ${table} DISABLE TRIGGER USER`],
      };
      let held = "";
      for (const [letter, statements] of Object.entries(verbs)) {
        const allowed = [];
        for (const statement of statements) allowed.push(await may(sql, statement));
        if (allowed.includes(true)) held += allowed.includes(false) ? letter.toLowerCase() : letter;
      }
      found[i].push(held || "-");
    }
    for (
      const statement of [
        "CREATE TABLE peppermill.t ()",
        "CREATE TABLE public.t ()",
        "CREATE SCHEMA s",
        "CREATE ROLE r",
        `SET ROLE ${home.name}_owner`,
        "SET session_replication_role = replica",
        // The executor must know the token that it replaces.
        ...role === "admin" || role === "worker-executor"
          ? []
          : ["SELECT digest FROM credentials", "SELECT digest FROM credential_versions"],
      ]
    ) assert.ok(!await may(sql, statement), `${role}: ${statement}`);
  }
  assert.deepEqual(found, ALLOWED.trim().split("\n").map((line) => line.split(/ +/)));
});

test("not even the owner can change history, or admin break the rules of peppers", async (server) => {
  const home = await readyCluster(server);
  const { credentialId } = await home.issue();
  await home.ok(`credential revoke ${credentialId}`);
  await home.ok("key rotate");
  await using owner = home.connect("owner");
  for (const table of ["audit", "mutations", "credential_versions", "activations", "identities"]) {
    for (const verb of ["DELETE FROM", "TRUNCATE"]) {
      const statement = `${verb} ${table}${verb === "TRUNCATE" ? " CASCADE" : ""}`;
      await assert.rejects(owner.unsafe(statement), /cannot be deleted/, statement);
    }
  }
  await assert.rejects(owner`UPDATE audit SET actor = 'x'`, /cannot be changed/);
  await assert.rejects(owner`UPDATE credentials SET state = 'active'`, /until revoked/);

  await using admin = home.connect("admin");
  const columns = "scheme, subject, digest, scopes, not_before, expires_at, created_at";
  const version = (id, state) =>
    `INSERT INTO credential_versions (credential_id, version, state, key_id, ${columns})
    SELECT '${id}', 3, 'active', (SELECT key_id FROM keys WHERE state = '${state}'), ${columns}
    FROM credentials`;
  const refused = [
    ["UPDATE keys SET state = 'retired' WHERE state = 'active'", /only move forward/],
    ["UPDATE keys SET state = 'destroying' WHERE state = 'retired'", /only move forward/],
    [version("new", "retired"), /active key/],
    [version(credentialId, "active"), /until revoked/],
  ];
  for (const [statement, reason] of refused) await assert.rejects(admin.unsafe(statement), reason);
});

test("no role can move the clock by misdating an event", async (server) => {
  const home = await readyCluster(server);
  const { token } = await home.issue("--expires 1d");
  await using gc = home.connect("output-gc");
  for (const at of [Date.now() + 60 * 86_400_000, 1]) {
    await gc`INSERT INTO audit (at, action, actor, mutation_id) VALUES (${at}, 'x', 'x', 'x')`;
    assert.equal(await home.verdict(token), 0);
    assert.equal((await home.issue()).status, "created");
  }
  await home.ok("setup password runtime");
  assert.equal((await home.actions()).at(-1), "role.password");
});

test("too much privilege fails like too little, also on an application's tables", async (server) => {
  const home = await readyCluster(server);
  await home.sql("CREATE TABLE public.runs (id serial, output text)");
  const role = `peppermill_${home.name}_admin`;
  const grant = (
    what,
    message,
    to = role,
  ) => [`GRANT ${what} TO ${to}`, `REVOKE ${what} FROM ${to}`, message];
  const attribute = (name) => [`ALTER ROLE ${role} ${name}`, `ALTER ROLE ${role} NO${name}`, name];
  const cases = [
    grant("SELECT ON public.runs", "must not have SELECT on public.runs"),
    grant("UPDATE (output) ON public.runs", "UPDATE (output) on public.runs"),
    grant("INSERT ON public.runs", "INSERT on public.runs", "PUBLIC"),
    grant("USAGE ON public.runs_id_seq", "sequence public.runs_id_seq"),
    grant("CREATE ON SCHEMA public", "CREATE on schema public"),
    grant(`CREATE ON DATABASE ${home.name}`, "CREATE on the database"),
    grant("pg_read_server_files", "membership of pg_read_server_files"),
    ...["SUPERUSER", "CREATEROLE", "CREATEDB", "REPLICATION", "BYPASSRLS"].map(attribute),
    [
      `CREATE TYPE public.t AS (); ALTER TYPE public.t OWNER TO ${role}`,
      "DROP TYPE public.t",
      "ownership",
    ],
    [
      "CREATE FUNCTION public.f() RETURNS int SECURITY DEFINER RETURN 1",
      "DROP FUNCTION public.f",
      "EXECUTE on public.f()",
    ],
    // What lies in Peppermill's own schema, `init` mends.
    [`GRANT DELETE ON audit TO ${role}`, null, "DELETE on peppermill.audit"],
    [`GRANT SELECT ON projects TO PUBLIC`, null, "SELECT on peppermill.projects"],
    [
      `GRANT UPDATE (key_id) ON keys TO ${role}`,
      null,
      "key_id, retired_at, state) on peppermill.keys",
    ],
    [`GRANT SELECT ON audit TO ${role} WITH GRANT OPTION`, null, "WITH GRANT OPTION"],
    [`REVOKE INSERT ON audit FROM ${role}`, null, "lacks INSERT on peppermill.audit"],
    [`REVOKE USAGE ON SCHEMA peppermill FROM ${role}`, null, "lacks"],
  ];
  for (const [harm, undo, message] of cases) {
    await home.sql(harm);
    const said = await home.fails("credential issue --subject user:a", 4, "role_mismatch");
    assert.ok(said.includes(message), said);
    await (undo ? home.sql(undo) : home.ok("setup init"));
    assert.deepEqual((await home.ok("credential list")).credentials, []);
  }

  await home.sql("GRANT SELECT ON public.runs TO PUBLIC");
  await home.fails("gc acknowledgements", 4, "role_mismatch");
  await assert.rejects(home.gate(), /must not have SELECT on public.runs/);
  await home.sql("DROP TABLE public.runs");
  await home.sh("cp config/admin.url config/runtime.url; cp config/owner.url config/admin.url");
  await assert.rejects(home.gate(), /must not have/);
  await home.fails("key list", 4, "role_mismatch");
});

test("another schema or history is refused, and a running gate stops at a newer one", async (server) => {
  const home = await readyCluster(server);
  const { token } = await home.issue();
  const trigger = "TRIGGER new_secrets_use_the_active_key";
  const cases = [
    [
      `ALTER TABLE credential_versions DISABLE ${trigger}`,
      `ALTER TABLE credential_versions ENABLE ${trigger}`,
    ],
    ["ALTER INDEX one_active_key RENAME TO x", "ALTER INDEX x RENAME TO one_active_key"],
    ["ALTER TABLE audit ADD x int", "ALTER TABLE audit DROP x"],
    ["ALTER TABLE audit SET UNLOGGED", "ALTER TABLE audit SET LOGGED"],
    ["ALTER TABLE audit ENABLE ROW LEVEL SECURITY", "ALTER TABLE audit DISABLE ROW LEVEL SECURITY"],
    ["CREATE TRIGGER x AFTER UPDATE ON audit EXECUTE FUNCTION refuse()", "DROP TRIGGER x ON audit"],
    ["ALTER FUNCTION refuse SECURITY DEFINER", "ALTER FUNCTION refuse SECURITY INVOKER"],
    [
      "UPDATE migrations SET checksum = reverse(checksum)",
      "UPDATE migrations SET checksum = reverse(checksum)",
    ],
  ];
  for (const [harm, undo] of cases) {
    await home.sql(harm);
    for (const line of ["key list", "setup init"]) await home.fails(line, 4, "schema_mismatch");
    await home.sql(undo);
    await home.ok("key list");
  }

  await home.sql(
    "CREATE INDEX ON audit (actor)",
    "CREATE EXTENSION pg_stat_statements SCHEMA public",
  );
  await using gate = await home.gate();
  assert.equal(await gate.status(token), 200);
  await home.sql("INSERT INTO migrations VALUES (3, 'later')", "UPDATE home SET oldest_gate = 3");
  assert.equal(await gate.status(token), 503);
  for (const line of ["key list", "setup init", "gc acknowledgements"]) {
    await home.fails(line, 4, "store_newer");
  }
});
