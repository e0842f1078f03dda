import assert from "node:assert/strict";
import { readyCluster } from "../../kit/cluster.ts";
import { apiProxy, withKubernetes } from "../../kit/workers.ts";
import { equip, managerSite } from "../../kit/approvals.ts";
import { frontOf, publisher, registry } from "../../kit/packages.ts";
import { jsonLines, range } from "../../kit/process.ts";

const withCluster = withKubernetes();
const [GET, CREATE, UPDATE] = ["GET", "POST", "PUT"].map((method) => `${method} configmaps`);
const states = ({ installs }) =>
  installs.map(({ name, generation, state }) => `${name} ${generation} ${state}`);

function test(title, fn) {
  withCluster(title, async (server, kubernetes) => {
    using front = await frontOf(await registry());
    await using proxy = apiProxy(kubernetes);
    const site = {
      ...managerSite("package"),
      registries: { [front.host]: {} },
      kubernetes: { name: "test", servers: [proxy.address], account: "account" },
    };
    const home = await publisher(await equip(await readyCluster(server, { site }), "package"), [
      front.host,
    ]);
    const kubectl = (...args) => kubernetes.kubectl("-n", "peppermill-packages", ...args);
    await kubectl("delete", "configmaps", "--all");
    await kubernetes.mountAccount(
      "peppermill",
      "peppermill-package-executor",
      home.path("account"),
    );
    await using _ = await home.manager();
    const release = (version, name = "greeter") =>
      home.release(version, `${front.host}/${home.name}/${name}`, name);
    await fn({
      ...{ home, front, proxy, kubectl, release },
      approve: async (verb, ...what) => home.approved(`${verb} shop`, await release(...what)),
      pointer: () =>
        kubectl("get", "configmap", "package-shop.greeter", "-o", "jsonpath={.data.active\\.json}"),
    });
  }, ["openssl", "docker-registry"]);
}

test("a package is installed, upgraded and rolled back by approval, and a consumer follows the pointer", async (story) => {
  const { home, front, release, approve, pointer } = story;
  const fetched = async () =>
    home.read(
      `${(await home.ok("package fetch --into packages/live", await pointer())).path}/index.js`,
    );
  const first = await release("1.0.0");
  await (await home.as("alice")).fails("request package upgrade shop", 1, "wrong_state", first);
  await home.ok("request package install shop", first);
  assert.deepEqual(states(await home.ok("converge")), []);
  const planId = await approve("install", "1.0.0");
  front.seen.length = 0;
  assert.deepEqual(states(await home.ok("converge")), ["greeter 1 active"]);
  assert.deepEqual(states(await home.ok("converge")), []);
  assert.equal(
    front.seen.filter(({ path }) => path.includes(JSON.parse(first).bundle.digest)).length,
    1,
  );
  assert.equal(await fetched(), "1.0.0");
  assert.equal((await home.ok(`request package show shop ${planId}`)).outcome, "active");

  const [upgrade, rival] = [await approve("upgrade", "2.0.0"), await approve("upgrade", "3.0.0")];
  const { stdout } = await home.run(`request package show shop ${upgrade}`);
  for (
    const line of [
      /requester +user:alice/,
      /release +greeter 2.0.0 by acme/,
      /lock digest +[\da-f]{64}/,
      /version change +1.0.0 → 2.0.0/,
    ]
  ) assert.match(stdout, line);
  assert.deepEqual(states(await home.report("converge")), ["greeter 2 active"]);
  const overtaken = await home.report("converge");
  assert.equal(overtaken.exit, 1);
  assert.equal(overtaken.installs[0].planId, rival);
  assert.equal(await fetched(), "2.0.0");

  await home.approved("rollback shop greeter");
  assert.deepEqual(states(await home.ok("converge")), ["greeter 3 active"]);
  assert.equal(await fetched(), "1.0.0");
  assert.deepEqual(
    (await home.actions()).slice(-4),
    ["queued", "staged", "activating", "active"].map((state) => `package.${state}`),
  );
});

test("the executor's account can get, create and update ConfigMaps in one namespace, and nothing else", async ({ kubectl }) => {
  const may = (line) =>
    kubectl(
      "auth",
      "can-i",
      "--as=system:serviceaccount:peppermill:peppermill-package-executor",
      ...line.split(" "),
    ).then(() => true, () => false);
  const allowed = ["get", "create", "update"].map((verb) => `${verb} configmaps`);
  const denied = [
    ...["list", "watch", "delete", "patch"].map((verb) => `${verb} configmaps`),
    "get secrets",
    "create secrets",
    "get configmaps -n default",
    "get secrets -n peppermill",
  ];
  for (const line of [...allowed, ...denied]) {
    assert.equal(await may(line), allowed.includes(line), line);
  }
});

test("a create whose reply is dropped on the wire converges by inspection, with no second create", async ({ home, proxy, approve }) => {
  await approve("install", "1.0.0");
  proxy.once("after", CREATE, () => "drop");
  assert.deepEqual(states(await home.ok("converge")), ["greeter 1 active"]);
  assert.deepEqual(proxy.calls.splice(0), [`${GET} 404`, `${CREATE} 201`, `${GET} 200`]);

  // The same across a restart: the API server is out of reach from the create on.
  await approve("install", "1.0.0", "other");
  proxy.once("after", CREATE, () => (proxy.before = () => "drop")());
  assert.equal((await home.report("converge")).exit, 4);
  assert.equal(
    await home.sql("SELECT state FROM package_installs WHERE name = 'other'"),
    "activating",
  );
  proxy.before = () => {};
  assert.deepEqual(states(await home.ok("converge")), ["other 1 active"]);
  assert.deepEqual(proxy.calls, [`${GET} 404`, `${CREATE} 201`, `${GET} 200`]);
});

test("two processes at one resourceVersion give one winner and one conflict", async ({ home, proxy, approve }) => {
  await approve("install", "1.0.0");
  await home.ok("converge");
  await approve("upgrade", "2.0.0");
  const { promise: bothThere, resolve } = Promise.withResolvers();
  let arrived = 0;
  proxy.before = (call) => call === UPDATE && (++arrived === 2 ? resolve() : bothThere);
  const runs = await Promise.all(range(2).map(() => home.run("converge --json")));
  assert.deepEqual(runs.map(({ stdout }) => states(jsonLines(stdout)[0])), [["greeter 2 active"], [
    "greeter 2 active",
  ]]);
  assert.deepEqual(proxy.calls.filter((call) => call.startsWith(UPDATE)).sort(), [
    `${UPDATE} 200`,
    `${UPDATE} 409`,
  ]);
  assert.equal((await home.actions("--action package.active")).length, 2);
});

test("a failed upgrade leaves the old generation active, and a pointer that names another lock is left alone", async (story) => {
  const { home, approve, pointer, kubectl, proxy } = story;
  await approve("install", "1.0.0");
  await home.ok("converge");
  const before = await pointer();
  const planId = await approve("upgrade", "2.0.0");
  await home.ok("setup binding revoke shop user:alice package-admin");
  assert.equal((await home.report("converge")).failed[0].code, "forbidden");
  await home.ok("setup binding grant shop user:alice package-admin");
  home.trust({ revoked: true });
  assert.deepEqual(states(await home.report("converge")), ["greeter 2 failed"]);
  assert.equal(await pointer(), before);
  assert.match((await home.ok(`request package show shop ${planId}`)).outcome, /failed: .*revoked/);

  home.trust();
  await approve("upgrade", "2.0.0");
  proxy.before = () => "drop";
  assert.equal((await home.report("converge")).exit, 4);
  proxy.before = () => {};
  home.trust({ revoked: true });
  assert.deepEqual(states(await home.report("converge")), ["greeter 2 failed"]);
  assert.equal(await pointer(), before);

  home.trust();
  const theirs = before.replace('"version":"1.0.0"', '"version":"9"');
  await kubectl(
    "patch",
    "configmap",
    "package-shop.greeter",
    "-p",
    JSON.stringify({ data: { "active.json": theirs } }),
  );
  await approve("upgrade", "2.0.0");
  assert.deepEqual(states(await home.report("converge")), ["greeter 2 failed"]);
  assert.equal(await pointer(), theirs);

  await kubectl("delete", "configmap", "package-shop.greeter");
  await approve("upgrade", "1.0.0");
  assert.deepEqual(states(await home.ok("converge")), ["greeter 2 active"]);
  assert.deepEqual(JSON.parse(await pointer()).lock, JSON.parse(before).lock);
});

test("one stuck install does not block the rest, and a staged one is resolved again after a restart", async ({ home, front, approve }) => {
  await approve("install", "1.0.0", "stuck");
  await approve("install", "1.0.0");
  front.handle = ({ url }) =>
    url.includes("/stuck/") ? new Response(null, { status: 500 }) : undefined;
  const first = await home.report("converge --limit 1");
  assert.equal(first.failed[0].code, "registry_unavailable");
  assert.equal(first.more, true);
  assert.deepEqual(states(await home.report("converge --limit 1")), ["greeter 1 active"]);

  front.handle = () => {};
  const { evidence } = await home.ok(
    "package verify",
    await home.sql("SELECT lock FROM package_installs WHERE name = 'stuck'"),
  );
  await home.sql(
    `UPDATE package_installs SET state = 'staged', evidence = '${evidence}' WHERE name = 'stuck'`,
  );
  assert.deepEqual(states(await home.ok("converge")), ["stuck 1 active"]);

  await approve("upgrade", "2.0.0");
  front.handle = () => new Response(null, { status: 500 });
  await home.report("converge");
  front.handle = () => {};
  await home.sql(
    `UPDATE package_installs SET state = 'staged', evidence = '${evidence}' WHERE state = 'queued'`,
  );
  assert.match((await home.report("converge")).installs[0].reason, /not what was staged/);
});
