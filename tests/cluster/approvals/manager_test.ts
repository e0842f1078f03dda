import assert from "node:assert/strict";
import { findTool } from "../../../scripts/lib/tools.ts";
import { EXECUTABLES } from "../../../src/site/executables.ts";
import { grantsOf } from "../../../src/site/grants.ts";
import {
  assertionOf,
  certificates,
  equip,
  KEY,
  keysetOf,
  managerSite,
  signingKey,
} from "../../kit/approvals.ts";
import { readyCluster, withPostgres } from "../../kit/cluster.ts";
import { build, Home, request } from "../../kit/home.ts";
import { exec, range, sleep, until } from "../../kit/process.ts";
import { faultyProxy } from "../../kit/proxy.ts";
import {
  descriptorsOf,
  endSessions,
  fullPipe,
  idleConnections,
  startThrough,
  untilStatus,
} from "../../kit/resident.ts";

const withServer = withPostgres();
const test = (name, fn) => withServer(name, fn, ["openssl"]);

const action = {
  kind: "rotate",
  subject: "worker:shop/a",
  target: { namespace: "apps", secret: "a" },
};
const plan = (planId, more) => ({ operation: "plan", planId, action, ...more });
const PENDING = { operation: "pending" };

async function managed(server, settings, options) {
  const site = managerSite("worker", { listen: "127.0.0.1:0", ...settings });
  return equip(await readyCluster(server, { site, ...options }), "worker");
}

test("a plan is proposed by its author and decided by somebody else, both with the permission", async (server) => {
  const home = await managed(server);
  await home.ok("setup binding grant shop user:carol viewer");
  await home.ok("setup binding grant shop user:dave package-admin");
  await using manager = await home.manager();
  const code = async (who, body) => (await manager.call(who, body)).error?.code;
  for (const who of ["carol", "dave", "nobody"]) {
    assert.equal(await code(who, plan("p")), "forbidden");
  }
  assert.equal(await code("alice", plan("p", { projectId: "other" })), "forbidden");
  assert.equal(
    await code("alice", plan("p", { action: { ...action, subject: "worker:other/a" } })),
    "invalid_input",
  );
  assert.equal(await code("alice", plan("p", { seconds: 901 })), "invalid_input");

  const assertion = await assertionOf("worker", "alice", { jti: "the-very-jti" });
  const { digest } = await manager.call(assertion, plan("p"));
  const [propose, decide] = [{ operation: "propose", planId: "p", digest }, {
    operation: "decide",
    planId: "p",
    digest,
    verdict: "approved",
  }];
  assert.equal(await code("bob", decide), "wrong_state");
  assert.equal(await code("bob", propose), "forbidden");
  assert.equal((await manager.call("alice", propose)).state, "proposed");
  assert.deepEqual((await manager.call("carol", PENDING)).plans.map(({ digest }) => digest), [
    digest,
  ]);
  for (const who of ["alice", "carol"]) assert.equal(await code(who, decide), "forbidden");
  assert.equal(await code("bob", { ...decide, digest: "0".repeat(64) }), "proof_mismatch");
  await home.ok("identity register user:bob");
  await home.ok("identity disable user:bob");
  assert.equal(await code("bob", decide), "forbidden");
  await home.ok("identity enable user:bob");
  for (const expected of ["created", "existing"]) {
    const { status, state } = await manager.call("bob", decide);
    assert.deepEqual({ status, state }, { status: expected, state: "approved" });
  }
  assert.equal(await code("bob", { ...decide, verdict: "rejected" }), "conflict");
  assert.deepEqual((await manager.call("carol", PENDING)).plans, []);

  const brief = {
    planId: "q",
    digest: (await manager.call("alice", plan("q", { seconds: 1 }))).digest,
  };
  await manager.call("alice", { ...propose, ...brief });
  await using role = home.connect("worker-manager");
  await assert.rejects(
    role`INSERT INTO worker_decisions VALUES ('q', 'approved', 'user:alice', NULL, 0)`,
    /second person/,
  );
  await sleep(1000);
  assert.match((await manager.call("bob", { ...decide, ...brief })).error.message, /expired/);

  assert.deepEqual(
    (await home.lines("audit list --all --action worker.decide")).map(({ actor }) => actor),
    ["user:bob"],
  );
  const seen = await home.dump() + manager.stderr;
  for (const secret of ["the-very-jti", ...assertion.split(".").slice(1)]) {
    assert.ok(!seen.includes(secret));
  }
});

test("a plan is seen only from its own project, and not approved once its author has lost the role", async (server) => {
  const home = await managed(server);
  await home.ok("setup binding grant other user:erin worker-admin");
  await using manager = await home.manager();
  const code = async (who, body) => (await manager.call(who, body)).error?.code;
  const { digest } = await manager.call("alice", plan("p"));
  await manager.call("alice", { operation: "propose", planId: "p", digest });
  const inspect = { operation: "inspect", planId: "p" };
  const approve = { operation: "decide", planId: "p", digest, verdict: "approved" };

  for (const body of [PENDING, inspect]) assert.equal(await code("erin", body), "forbidden");
  for (const body of [inspect, approve]) {
    assert.equal(await code("erin", { ...body, projectId: "other" }), "not_found");
  }
  assert.deepEqual((await manager.call("erin", { ...PENDING, projectId: "other" })).plans, []);

  await home.ok("setup binding revoke shop user:alice worker-admin");
  assert.equal(await code("bob", approve), "forbidden");
  assert.equal((await manager.call("bob", { ...approve, verdict: "rejected" })).state, "rejected");
});

test("two replicas share one quota, and a replay at either is free and gives the stored plan", async (server) => {
  const home = await managed(server, { quota: 8 });
  await using first = await home.manager();
  await using second = await home.manager();
  const answers = await Promise.all(
    range(16).map((i) => [first, second][i % 2].call("alice", plan(`p${i}`))),
  );
  assert.deepEqual(answers.map(({ http }) => http).sort(), [
    ...range(8).fill(200),
    ...range(8).fill(429),
  ]);
  assert.ok(+answers.find(({ http }) => http === 429).retryAfter > 50);
  assert.equal(await home.sql("SELECT count(*) FROM worker_plans"), "8");

  const i = answers.findIndex(({ http }) => http === 200);
  const other = [second, first][i % 2];
  assert.deepEqual(await other.call("alice", plan(`p${i}`)), { ...answers[i], status: "existing" });
  const elsewhere = plan(`p${i}`, {
    action: { ...action, target: { namespace: "apps", secret: "b" } },
  });
  // The quota comes first, so it does not even learn of the conflict.
  assert.equal((await other.call("alice", elsewhere)).http, 429);
  assert.equal((await other.call("bob", plan(`p${i}`))).error.code, "mutation_conflict");
  await home.sql("UPDATE worker_quotas SET opened_at = opened_at - 60000");
  assert.equal((await other.call("alice", elsewhere)).error.code, "mutation_conflict");
});

test("keysets overlap and revoke without a restart, and no replica takes a rollback", async (server) => {
  const home = await managed(server);
  const twin = Object.assign(home.at(), { dir: new Home().dir });
  await twin.sh(`cp -a ${home.dir}/config .`);
  await using first = await home.manager();
  await using second = await twin.manager();
  const key = await signingKey("second", "ES256");
  const byOldKey = await assertionOf("worker", "bob");
  const byNewKey = await assertionOf("worker", "bob", { key });
  const seen = async (manager) => ({
    oldKey: (await manager.call(byOldKey, PENDING)).http,
    newKey: (await manager.call(byNewKey, PENDING)).http,
  });
  assert.deepEqual(await seen(first), { oldKey: 200, newKey: 401 });
  await first.waitFor(/refused for its kid/);
  assert.deepEqual(
    (await first.call(byNewKey, PENDING)).error.message,
    "The manager does not accept this login.",
  );

  const overlap = keysetOf("worker", { generation: 2, keys: [KEY.jwk, key.jwk] });
  const revoking = keysetOf("worker", { generation: 3, keys: [key.jwk], revoked: ["first"] });
  for (const one of [home, twin]) one.setKeyset(overlap);
  assert.deepEqual(await seen(first), { oldKey: 200, newKey: 200 });
  assert.deepEqual(await seen(second), { oldKey: 200, newKey: 200 });
  home.setKeyset(revoking);
  assert.deepEqual(await seen(first), { oldKey: 401, newKey: 200 });
  assert.deepEqual(await seen(second), { oldKey: 503, newKey: 503 });
  await until(async () => (await second.get("/readyz")).status === 503);
  await assert.rejects(twin.manager(), /is a rollback/);
  home.setKeyset(overlap);
  assert.deepEqual(await seen(first), { oldKey: 503, newKey: 503 });
  twin.setKeyset(revoking);
  assert.deepEqual(await seen(second), { oldKey: 401, newKey: 200 });
});

test("two managers cannot share an audience, or a keyset", async (server) => {
  const listen = { listen: "127.0.0.1:0" };
  const home = await equip(
    await readyCluster(server, { site: { managers: { worker: listen, package: listen } } }),
    "worker",
  );
  await (await home.manager()).stop();
  await home.sh(
    "cd config; for file in worker-manager[.-][ck]*; do cp $file ${file/worker/package}; done",
  );
  const start = async () =>
    (await exec([`${home.bin}/peppermill-package-manager`], { cwd: home.dir })).stderr;
  assert.match(await start(), /that of the worker manager/);
  await home.sh(
    `sed -i 's/"authority":"worker"/"authority":"package"/' config/package-manager-keyset.json`,
  );
  assert.match(await start(), /Another manager has this audience/);
});

test("once the database has failed a manager stays unready and not live, and only a fresh one recovers", async (server) => {
  using proxy = faultyProxy(server.port);
  const home = await managed(server, {}, { hosts: [proxy.address] });
  await using manager = await home.manager();
  const statuses = async (one) => ({
    call: (await one.call("bob", PENDING)).http,
    ready: (await one.get("/readyz")).status,
    live: (await one.get("/healthz")).status,
  });
  assert.deepEqual(await statuses(manager), { call: 200, ready: 200, live: 200 });
  proxy.mode = "refuse";
  proxy.cutAll();
  await until(async () => (await manager.get("/readyz")).status === 503);
  const attempts = proxy.attempts;
  for (const _ of range(100)) assert.equal((await manager.call("bob", PENDING)).http, 503);
  assert.ok(proxy.attempts - attempts < 10, "a failed manager does not hammer the database");
  proxy.mode = "pass";
  await using fresh = await home.manager();
  await sleep(1100);
  assert.deepEqual(await statuses(manager), { call: 503, ready: 503, live: 503 });
  assert.deepEqual(await statuses(fresh), { call: 200, ready: 200, live: 200 });
});

test("a database that is only busy does not fail a manager", async (server) => {
  const site = { ...managerSite("worker"), postgres: { timeout: "1s" } };
  const home = await equip(await readyCluster(server, { site }), "worker");
  await using manager = await home.manager();
  await using owner = home.connect("owner");
  const answers = await owner.begin(async (tx) => {
    await tx`LOCK turn IN EXCLUSIVE MODE`;
    return Promise.all(range(24).map((i) => manager.call("alice", plan(`p${i}`))));
  });
  assert.deepEqual(new Set(answers.map(({ http }) => http)), new Set([503]));
  assert.equal((await manager.call("alice", plan("later"))).http, 200);
  assert.equal((await manager.call("alice", plan("odd", { action: "\ud800" }))).http, 400);
});

test("it speaks only TLS 1.3 on one route, and bounds bodies and slow clients", async (server) => {
  const home = await managed(server);
  await using manager = await home.manager();
  const { host, port } = new URL(manager.url);
  const caCerts = [home.read("config/request/ca.pem")];
  const ended = (connection) => connection.readable.pipeTo(new WritableStream()).catch(() => {});
  const tls = (text) =>
    Deno.connectTls({ hostname: "127.0.0.1", port: +port, caCerts }).then(async (connection) => {
      await connection.write(new TextEncoder().encode(text));
      return ended(connection);
    });
  const head =
    `POST /v1/worker-credentials HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer ${await assertionOf(
      "worker",
      "bob",
    )}\r\n`;
  const slow = [
    Deno.connect({ hostname: "127.0.0.1", port: +port }).then(ended),
    tls("POST"),
    tls(`${head}Content-Length: 9\r\n\r\n{`),
  ];
  let cut = 0;
  for (const client of slow) client.then(() => cut++);

  const handshake = (version) =>
    exec([findTool("openssl"), "s_client", "-connect", host, version], { stdin: "" });
  assert.equal((await handshake("-tls1_2")).code, 1);
  assert.equal((await handshake("-tls1_3")).code, 0);
  const paths = {
    "/v1/plugin-packages": 404,
    "/v1/worker-credentials?a": 404,
    "/v1/worker-credentials": 405,
  };
  for (const [path, status] of Object.entries(paths)) {
    assert.equal((await manager.get(path)).status, status, path);
  }
  const large = await manager.call("bob", plan("p", { action: "x".repeat(65_536) }));
  assert.match(large.error.message, /longer than 65536/);
  assert.equal(cut, 0);
  await until(() => cut === slow.length, 20);
  assert.equal((await manager.call("bob", PENDING)).http, 200);
});

test("a client certificate can be required, of all but the probes", async (server) => {
  const home = await equip(
    await readyCluster(server, { site: managerSite("worker", { clientCertificates: true }) }),
    "worker",
  );
  await using manager = await home.manager();
  assert.equal((await manager.get("/readyz")).status, 200);
  assert.equal((await manager.call("bob", PENDING)).http, 401);
  await home.as("bob");
  await home.sh(
    `cd config/request; umask 077; ${
      findTool("openssl")
    } req -x509 -newkey ed25519 -nodes -subj /CN=client -keyout client.key -out client.crt 2>&1`,
  );
  await home.fails("request worker pending shop", 1, "unauthenticated");
  await home.sh(`cp ${await certificates()}/client.* config/request`);
  assert.deepEqual((await home.ok("request worker pending shop")).plans, []);
});

test("a flood of bad assertions never reaches the database, and valid callers get through it", async (server) => {
  using proxy = faultyProxy(server.port);
  const home = await managed(server, {}, { hosts: [proxy.address] });
  await using manager = await home.manager();
  const forged = await assertionOf("worker", "alice", { key: await signingKey("first") });
  let [messages, refused, running] = [0, 0, true];
  proxy.sabotage = () => void messages++;
  const flood = range(32).map(async () => {
    for (; running; refused++) assert.equal((await manager.call(forged, plan("p"))).http, 401);
  });
  await until(() => refused > 100);
  assert.equal(messages, 0);
  for (const i of range(10)) assert.equal((await manager.call("alice", plan(`p${i}`))).http, 200);
  running = false;
  await Promise.all(flood);
  assert.ok(manager.stderr.split("\n").length < 20);
});

test("refusals are delayed while a valid caller goes ahead, and a client cannot send past its refusal", async (server) => {
  const home = await managed(server);
  await using manager = await home.manager();
  const forged = await assertionOf("worker", "alice", { key: await signingKey("first") });
  const caCerts = [home.read("config/request/ca.pem")];
  const port = +new URL(manager.url).port;
  const connect = () => Deno.connectTls({ hostname: "127.0.0.1", port, caCerts });
  const head =
    `POST /v1/worker-credentials HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer ${forged}\r\n`;
  const send = (client, text) => client.write(new TextEncoder().encode(text));
  const answers = (client) => new Response(client.readable).text().catch(() => "");

  const clients = await Promise.all(range(200).map(connect));
  await Promise.all(clients.map((client) => client.handshake()));
  await Promise.all(clients.map((client) => send(client, `${head}Connection: close\r\n\r\n`)));
  let refused = 0;
  const flood = clients.map(async (client) => {
    assert.match(await answers(client), /^HTTP.1.1 401/);
    refused++;
  });
  const hasty = await connect();
  await send(hasty, `${head}\r\n`);
  assert.equal((await manager.call("alice", PENDING)).http, 200);
  assert.ok(refused < clients.length);
  await send(hasty, `${head}Connection: close\r\n\r\n`);
  assert.equal(await answers(hasty), "");
  await Promise.all(flood);
});

test("a manager outlasts a shortage of file descriptors, with output that nobody reads", async (server) => {
  const site = managerSite("worker");
  const home = await equip(await readyCluster(server, { site }), "worker");
  const { listen } = site.managers.worker;
  using pipe = await fullPipe();
  const line = `ulimit -n 256; exec "$@" &>${pipe.path}`;
  await using manager = startThrough(line, home, "peppermill-worker-manager");
  const caCerts = [home.read("config/request/ca.pem")];
  async function status(path, method) {
    using client = Deno.createHttpClient({ caCerts });
    const signal = AbortSignal.timeout(1000);
    return (await request(`https://${listen}${path}`, { client, method, signal })).status;
  }
  await untilStatus(401, () => status("/v1/worker-credentials", "POST"));
  {
    // The last connection above may give its descriptor back at any moment.
    const exhausted = until(() => descriptorsOf(manager) >= 255);
    using _ = await idleConnections(+listen.split(":")[1]);
    await exhausted;
  }
  await untilStatus(200, () => status("/readyz"));
  assert.deepEqual((await (await home.as("bob")).ok("request worker pending shop")).plans, []);
  assert.equal((await manager.stop()).code, 0);
});

test("after an idle connection closes, a manager reads its password and proves its readiness again", async (server) => {
  const home = await managed(server);
  await using manager = await home.manager();
  await home.ok("setup password worker-manager");
  await home.sql(endSessions(home));
  assert.equal((await manager.call("bob", PENDING)).http, 200);
  await home.sql(`GRANT SELECT ON keys TO PUBLIC`, endSessions(home));
  assert.equal((await manager.call("bob", PENDING)).http, 503);
  await manager.waitFor(/"code":"role_mismatch"/);
});

Deno.test("a manager that the site does not enable may open nothing, and ends", async () => {
  for (const name of ["peppermill-worker-manager", "peppermill-package-manager"]) {
    assert.deepEqual(grantsOf(EXECUTABLES[name], {}), {
      read: [],
      write: [],
      net: [],
      sys: ["uid"],
    });
    const { code, stdout } = await exec([`${build()}/${name}`, "--json"]);
    assert.equal(code, 0, name);
    assert.equal(JSON.parse(stdout).status, "disabled", name);
  }
});
