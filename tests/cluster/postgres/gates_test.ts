import assert from "node:assert/strict";
import { readyCluster, withPostgres } from "../../kit/cluster.ts";
import { openSession } from "../../kit/workers.ts";
import { Home } from "../../kit/home.ts";
import { range, spawn, until } from "../../kit/process.ts";
import { faultyProxy } from "../../kit/proxy.ts";
import { endSessions } from "../../kit/resident.ts";

const test = withPostgres();

/** Another machine's home: its own keyring, and only the gate's connection file. */
async function remote(home) {
  const other = Object.assign(home.at(), { dir: new Home().dir });
  await other.sh(
    `mkdir config; cp -a ${home.dir}/keyring .; cp -a ${home.dir}/config/runtime.url config`,
  );
  other.receive = (keyId) => other.sh(`cp -a ${home.dir}/keyring/${keyId}.pepper keyring`);
  return other;
}

test("a revocation holds on the next request at each of several gates", async (server) => {
  const home = await readyCluster(server);
  await using first = await home.gate();
  await using second = await (await remote(home)).gate();
  const statuses = (token) => Promise.all([first, second].map((gate) => gate.status(token)));
  for (
    const { token, credentialId } of await home.issueMany(
      range(5).map(() => ({ subject: "user:a" })),
    )
  ) {
    assert.deepEqual(await statuses(token), [200, 200]);
    await home.ok(`credential revoke ${credentialId}`);
    assert.deepEqual(await statuses(token), [401, 401]);
  }
});

test("a pepper is not activated while a running gate lacks it, and the gate says so", async (server) => {
  const home = await readyCluster(server);
  const other = await remote(home);
  await using _ = await home.gate();
  await using gate = await other.gate();
  const said = await home.fails("key rotate --mutation m", 1, "key_not_distributed");
  const [keyId] = /k\w+(?=\.pepper)/.exec(said);
  assert.match(said, new RegExp(`lack it: [^,]+:${new URL(gate.url).port}\\.`));
  assert.deepEqual(await home.states(), ["active", "staged"]);
  const { status, body } = await gate.get("/readyz");
  assert.deepEqual({ status, body }, { status: 200, body: `ready\nlacks ${keyId}\n` });
  assert.match((await gate.get("/metrics")).body, /keys_lacking 1\n/);
  assert.equal(gate.stderr.match(/"reason":"key_lacking"/g).length, 1);
  assert.ok(
    (await home.report("status")).findings.some(({ code }) => code === "key_not_distributed"),
  );

  await other.sh(`(umask 077; head -c 32 /dev/urandom > keyring/${keyId}.pepper)`);
  await home.fails("key activate", 1, "key_not_distributed");
  assert.equal(await gate.status((await home.issue()).token), 200);
  await other.receive(keyId);
  assert.equal((await home.ok("key rotate --mutation m")).keyId, keyId);
  assert.equal((await home.ok("key rotate --mutation m")).status, "existing");
  assert.deepEqual(await home.states(), ["retired", "active"]);
  assert.equal(await gate.status((await home.issue()).token), 200);

  // A discarded pepper is only gone once the gates' copies are.
  const staged = (await home.ok("key stage")).keyId;
  await other.receive(staged);
  await home.ok(`gc discard ${staged}`);
  // The gate that shares the home's keyring is named too, until its next report.
  const alone = new RegExp(`: [^,]+:${new URL(gate.url).port}\\.`);
  await until(async () =>
    (await home.report("status")).findings.some(({ code, message }) =>
      code === "key_lingers" && alone.test(message)
    )
  );
  await gate.stop();
  assert.equal((await home.report("status")).exit, 0);
  await home.ok("key rotate");
});

test("a gate that lacks the active pepper is not ready, until the file arrives", async (server) => {
  const home = await readyCluster(server);
  const [other, old] = [await remote(home), await home.issue()];
  await home.ok("key rotate");
  const { token, keyId } = await home.issue();
  await using gate = await other.gate();
  const statuses = async () => ({
    ready: (await gate.get("/readyz")).status,
    fresh: await gate.status(token),
    old: await gate.status(old.token),
  });
  assert.deepEqual(await statuses(), { ready: 503, fresh: 503, old: 200 });
  assert.equal((await home.report("status")).exit, 4);
  await other.receive(keyId);
  assert.deepEqual(await statuses(), { ready: 200, fresh: 200, old: 200 });
});

test(
  "peppers and the URL may arrive as a Secret volume, and a world-readable pepper is refused",
  async (server) => {
    const home = await readyCluster(server);
    const [other, { token }] = [await remote(home), await home.issue()];
    await other.sh(`chmod 755 .; mkdir -m 777 cache
    for folder in keyring config; do (
      cd $folder; chmod 3777 .; mkdir ..2027; mv * ..2027; ln -s ..2027 ..data
      chown 0:2000 ..2027/*; chmod 440 ..2027/*; ln -s ..data/* .
    ) done; cp ${Deno.execPath()} deno`);
    const user = ["setpriv", "--reuid=1001", "--regid=1001", "--groups=2000"];
    await using gate = spawn([...user, `${home.bin}/${home.programs.gate}`], {
      cwd: other.dir,
      env: { PATH: `${other.dir}:/usr/bin`, DENO_DIR: other.path("cache") },
    });
    const [, url] = await gate.waitFor(/Listening on (\S+)\n/);
    const status = async () =>
      (await fetch(`${url}/auth`, { method: "HEAD", headers: { "x-api-key": token } })).status;
    assert.equal(await status(), 200);
    for (const mode of [444, 460]) {
      await other.sh(`chmod ${mode} keyring/*`);
      assert.equal(await status(), 503);
    }
  },
  ["root"],
);

test("with the database away a gate answers 503 without waiting for it, and recovers by itself", async (server) => {
  using proxy = faultyProxy(server.port);
  const home = await readyCluster(server, { hosts: [proxy.address] });
  const { token } = await home.issue();
  proxy.mode = "refuse";
  await using gate = await home.gate();
  for (const mode of ["refuse", "silent"]) {
    proxy.mode = mode;
    const statuses = await Promise.all(range(200).map(() => gate.status(token)));
    assert.deepEqual([...new Set(statuses)], [503]);
    for (const _ of range(5)) assert.equal(await gate.status(token), 503);
    assert.equal((await gate.get("/readyz")).status, 503);
    assert.equal((await gate.get("/healthz")).status, 200);
    proxy.mode = "pass";
    await until(async () => await gate.status(token) === 200);
  }
  await gate.waitFor(/No writable PostgreSQL answers/);
});

test("a gate under load backs off from a server that refuses it, and still recovers", async (server) => {
  const home = await readyCluster(server);
  const { token } = await home.issue();
  await using gate = await home.gate();
  const refusals = () => server.server.stderr.split(`"${home.name}" is not currently`).length - 1;
  await server.sql("postgres", `ALTER DATABASE ${home.name} ALLOW_CONNECTIONS false`);
  await server.sql("postgres", endSessions(home));
  // With no pause between attempts, each of these requests would make one.
  for (const _ of range(25)) assert.equal(await gate.status(token), 503);
  assert.ok(refusals() > 0 && refusals() < 20, `${refusals()} attempts`);
  await server.sql("postgres", `ALTER DATABASE ${home.name} ALLOW_CONNECTIONS true`);
  await until(async () => await gate.status(token) === 200);
});

test("after an idle connection closes, a gate reads its password and proves its readiness again", async (server) => {
  const home = await readyCluster(server);
  const { token } = await home.issue();
  await using gate = await home.gate();
  // A session has connections of its own, which nothing else in a gate uses meanwhile.
  const worker = await home.issue("--subject worker:a");
  const statuses = async () => ({
    auth: await gate.status(token),
    session: (await openSession(gate, worker.token)).status,
  });
  assert.deepEqual(await statuses(), { auth: 200, session: 201 });
  await home.ok("setup password runtime");
  await home.sql(endSessions(home));
  assert.deepEqual(await statuses(), { auth: 200, session: 201 });

  await home.sql(`GRANT SELECT ON audit TO peppermill_${home.name}_runtime`, endSessions(home));
  assert.deepEqual(await statuses(), { auth: 503, session: 503 });
  await gate.waitFor(/"code":"role_mismatch"/);
});
