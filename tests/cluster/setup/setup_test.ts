import assert from "node:assert/strict";
import { ROOT } from "../../../scripts/lib/task.ts";
import { digest } from "../../../src/platform/digest.ts";
import { HISTORY } from "../../../src/cluster/postgres/history.ts";
import { ROLE_NAMES } from "../../../src/cluster/postgres/roles.ts";
import { MIGRATIONS } from "../../../src/cluster/setup/adapters/migrations.ts";
import { emptyCluster, readyCluster, statusesAt, withPostgres } from "../../kit/cluster.ts";
import { Home } from "../../kit/home.ts";
import { exec, range, sh, spawn, testWith } from "../../kit/process.ts";

const test = withPostgres(["log_statement=all"]);
const passwordIn = (home, role) => new URL(home.read(`config/${role}.url`)).password;

Deno.test("the recorded history is that of the migrations", () => {
  assert.deepEqual(HISTORY, MIGRATIONS.map((statements) => digest("migration", statements)));
});

test("init needs no superuser, writes a private file for each role, and is safe to repeat", async (server) => {
  const home = await emptyCluster(server, { name: "peppermill" });
  assert.match(await home.fails("key list", 4, "not_initialized"), /peppermill-setup init/);
  const results = await Promise.all(range(4).map(() => home.ok("setup init")));
  assert.deepEqual(results.map(({ status }) => status).sort(), [
    "created",
    "existing",
    "existing",
    "existing",
  ]);
  assert.deepEqual(results[0].roles[0].name, "peppermill_admin");
  assert.deepEqual(
    home.list("config"),
    ["owner", ...ROLE_NAMES].map((role) => `${role}.url`).sort(),
  );
  assert.equal(await home.sh("stat -c %a config/* | uniq"), "600\n");
  const passwords = ROLE_NAMES.map((role) => passwordIn(home, role));
  assert.equal(new Set(passwords).size, ROLE_NAMES.length);

  assert.match(
    await home.fails("credential issue --subject user:a", 4, "not_initialized"),
    /peppermill-admin init/,
  );
  await home.ok("init");
  const { token } = await home.issue();
  const before = await home.fingerprint();
  assert.equal((await home.ok("setup init")).status, "existing");
  assert.deepEqual(await home.fingerprint(), before);
  assert.equal(await home.verdict(token), 0);

  // The server logs every statement here.
  const pepper = Deno.readFileSync(home.path(`keyring/${home.list("keyring")[0]}`));
  const seen = server.server.stderr + await home.dump();
  assert.match(seen, /CREATE ROLE "peppermill_admin"/);
  for (const secret of [...passwords, token.slice(23), pepper.toHex(), pepper.toBase64()]) {
    assert.ok(!seen.includes(secret));
  }
});

test("init from another folder changes no password; `password` does", async (server) => {
  const home = await readyCluster(server);
  const other = Object.assign(home.at(), { dir: new Home().dir });
  await other.sh(`umask 077; mkdir config; cp ${home.dir}/config/owner.url config`);
  assert.deepEqual(
    (await other.ok("setup init")).roles.map(({ file }) => file),
    ROLE_NAMES.map(() => null),
  );
  await home.ok("key list");

  await other.ok("setup password admin");
  await other.ok("credential list");
  const said = await home.fails("key list", 4, "store_unavailable");
  assert.match(said, /password authentication failed.*peppermill-setup password/);
  assert.ok(!said.includes(passwordIn(home, "admin")));
});

test("an owner without CREATEROLE is told so, and a DBA can run the printed SQL, twice", async (server) => {
  const home = await emptyCluster(server);
  await home.sql(`ALTER ROLE ${home.name}_owner NOCREATEROLE`);
  assert.match(
    await home.fails("setup init", 4, "role_mismatch"),
    /permission denied to create role/,
  );
  assert.equal(await home.sql("SELECT to_regnamespace('peppermill')"), "");

  await home.sh("sed -i -E 's/:[^:@]+@/@/' config/owner.url");
  const { stdout: script } = await home.run("setup init --print-sql");
  assert.ok(!script.includes(passwordIn(home, "admin")));
  const psql = [
    server.program("psql"),
    "-v",
    "ON_ERROR_STOP=1",
    "-h",
    server.folder,
    "-p",
    `${server.port}`,
    "-U",
    "postgres",
    home.name,
  ];
  for (const _ of range(2)) assert.equal((await exec(psql, { stdin: script })).stderr, "");
  await home.ok("init");
  assert.equal(await home.verdict((await home.issue()).token), 0);
});

test("projects and role bindings are changed by audited mutations", async (server) => {
  const home = await readyCluster(server);
  await home.fails("setup binding grant billing user:a viewer", 1, "not_found");
  await home.fails("setup project create Billing", 2, "invalid_input");
  const steps = [
    ["project create billing", "created"],
    ["project create billing", "existing"],
    ["binding grant billing user:a worker-admin", "created"],
    ["binding grant billing user:a worker-admin", "existing"],
    ["binding grant billing user:a viewer", "created"],
    ["binding grant billing user:b viewer", "created"],
    ["binding revoke billing user:b viewer", "created"],
    ["binding revoke billing user:b viewer", "existing"],
  ];
  for (const [line, status] of steps) {
    assert.equal((await home.ok(`setup ${line}`)).status, status, line);
  }
  assert.deepEqual((await home.ok("setup binding list billing")).bindings, [
    { subject: "user:a", roles: ["viewer", "worker-admin"] },
  ]);
  assert.equal((await home.ok("setup project list")).projects[0].projectId, "billing");
  assert.deepEqual(await home.actions("--subject user:b"), ["binding.grant", "binding.revoke"]);
});

test("an edge home moves into a cluster whole, and every token is as valid as it was", async (server) => {
  const edge = await Home.init();
  const [old, revoked, rolling, off] = await edge.issueMany(
    ["user:é", "user:b", "user:c", "user:off", ...range(1200).map((i) => `agent:${i}`)]
      .map((subject) => ({ subject, scopes: ["read"], name: 'a "quoted" \\ name' })),
  );
  await edge.ok("key rotate");
  await edge.ok(`gc discard ${(await edge.ok("key stage")).keyId}`);
  const imported = "sk_example_0123456789abcdef";
  await edge.ok("import keys", `subject,key\nuser:d,${imported}\n`);
  await edge.ok(`credential revoke ${revoked.credentialId}`);
  await edge.ok("identity disable user:off");
  const fresh = await edge.issue("--mutation before");
  const { rolloverId, path } = await edge.ok(`rollover start ${rolling.credentialId}`);
  {
    await using gate = await edge.gate();
    await gate.auth(old.token);
  }
  const { stdout: exported } = await edge.run("export");

  const home = await emptyCluster(server);
  await home.ok("setup init");
  await home.ok("setup project create early");
  for (
    const broken of ["", exported.replace(/[^\n]*\n$/, ""), exported.replace(/\n\[[^\n]*/, "")]
  ) {
    await home.fails("setup import", 2, "invalid_input", broken);
  }
  const moved = await home.ok("setup import --mutation move", exported);
  assert.deepEqual(await home.ok("setup import --mutation move", exported), {
    ...moved,
    status: "existing",
  });
  await home.fails("setup import", 3, "conflict", exported);
  assert.equal((await home.report("status")).exit, 4);
  await home.sh(`cp -a ${edge.dir}/{keyring,backup,outbox} .`);
  assert.equal((await home.report("status")).exit, 0);

  for (
    const line of [
      "credential list --all",
      "identity list --all",
      "key list --all",
      "rollover list",
    ]
  ) {
    assert.deepEqual(await home.lines(line), await edge.lines(line), line);
  }
  assert.deepEqual(await home.actions(), [
    "project.create",
    ...(await edge.actions()).filter((action) => action !== "database.move"),
    "edge.import",
  ]);
  await using gate = await home.gate();
  const successor = home.read(path);
  assert.deepEqual(
    await statusesAt(gate, { old, fresh, imported, rolling, successor, revoked, off }),
    { old: 200, fresh: 200, imported: 200, rolling: 200, successor: 200, revoked: 401, off: 401 },
  );
  assert.equal((await home.issue("--mutation before")).status, "existing");
  await home.ok(`rollover ack ${rolloverId}`, home.read(path));
  await home.ok(`rollover complete ${rolloverId}`);
  await home.ok("identity enable user:off");
  await home.ok("key rotate");
  const later = await home.issue();
  assert.deepEqual(await statusesAt(gate, { rolling, off, later }), {
    rolling: 401,
    off: 200,
    later: 200,
  });
});

testWith(["postgres"], "the lab's instructions work, and it leaves nothing behind", async () => {
  await using lab = spawn([Deno.execPath(), "task", "lab"], { cwd: ROOT });
  const [, lines] = await lab.waitFor(/terminal:\n\n(.*)\n\nCtrl-C/s);
  const [folder, ...output] = (await sh(lines.replace("\n", "; pwd\n"))).split("\n");
  assert.match(output.join("\n"), /HTTP\/1.1 200.*credential\.issue/s);
  const { port } = new URL(Deno.readTextFileSync(`${folder}/config/admin.url`));
  assert.equal((await lab.stop("SIGINT")).code, 0);
  assert.throws(() => Deno.statSync(folder), Deno.errors.NotFound);
  Deno.listen({ hostname: "127.0.0.1", port: +port }).close();
});
