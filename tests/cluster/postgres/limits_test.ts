// The limits of docs/limits.md that only a cluster has, at their edges and just past them.
import assert from "node:assert/strict";
import { MANAGERS } from "../../../src/cluster/approvals/kinds.ts";
import { readyCluster, withPostgres } from "../../kit/cluster.ts";
import { assertionOf, equip, managerSite } from "../../kit/approvals.ts";
import { range } from "../../kit/process.ts";

const test = withPostgres();

const action = {
  kind: "rotate",
  subject: "worker:shop/a",
  target: { namespace: "apps", secret: "a" },
};

const managed = async (server) =>
  equip(await readyCluster(server, { site: managerSite("worker") }), "worker");

/** Fills a file up with spaces. */
const pad = (home, name, size) =>
  Deno.writeTextFileSync(home.path(name), home.read(name).padEnd(size));

test("pages and a connection file are taken at their limits, and refused past them", async (server) => {
  const home = await readyCluster(server);
  const pages = { "deliver recover": 64, "deliver cleanup": 64, collect: 128 };
  for (const [line, most] of Object.entries(pages)) await home.ok(`${line} --limit ${most}`);
  for (const [line, most] of Object.entries({ ...pages, "deliver rotate": 64, converge: 64 })) {
    const said = await home.fails(`${line} --limit ${most + 1}`, 2, "invalid_input");
    assert.match(said, new RegExp(`1 to ${most}\\b`));
  }
  pad(home, "config/admin.url", 4096);
  await home.ok("key list");
  pad(home, "config/admin.url", 4097);
  assert.match(await home.fails("key list", 4, "unsafe_file"), /admin\.url.*4096/);
});

test(
  "a manager takes a keyset, a request and an assertion at their limits, and no larger",
  async (server) => {
    const home = await managed(server);
    const keyset = "config/worker-manager-keyset.json";
    pad(home, keyset, 65_536);
    {
      await using manager = await home.manager();
      const post = async (size) =>
        manager.get(MANAGERS.worker.route, {
          method: "POST",
          headers: { authorization: `Bearer ${await assertionOf("worker", "alice")}` },
          body: JSON.stringify({ operation: "pending", projectId: "shop" }).padEnd(size),
        });
      assert.equal((await post(65_536)).status, 200);
      assert.match((await post(65_537)).body, /longer than 65536 bytes/);

      // Base64 does not come in every length, so these are the nearest on either side.
      const padded = (size) => assertionOf("worker", "alice", { padding: "x".repeat(size) });
      let size = Math.floor((8192 - (await padded(0)).length) * 3 / 4) - 3;
      while ((await padded(size + 1)).length <= 8192) size++;
      for (const [padding, status] of [[size, 200], [size + 1, 401]]) {
        const { http } = await manager.call(await padded(padding), { operation: "pending" });
        assert.equal(http, status);
      }
    }
    pad(home, keyset, 65_537);
    await assert.rejects(home.manager().then((manager) => manager.stop()), /up to 65536 bytes/);
  },
  ["openssl"],
);

test("a plan lasts up to 15 minutes, and 33 pending ones take two pages", async (server) => {
  const home = await managed(server);
  await using manager = await home.manager();
  const plan = (planId, seconds) =>
    manager.call("alice", { operation: "plan", planId, action, seconds });
  const pending = (after) => manager.call("bob", { operation: "pending", after });
  assert.match((await plan("long", 901)).error.message, /1 to 900/);

  const ids = range(33).map((i) => `p${100 + i}`);
  for (const planId of ids) {
    if (planId === ids[32]) assert.equal((await pending()).next, null);
    const { digest } = await plan(planId, 900);
    assert.equal((await manager.call("alice", { operation: "propose", planId, digest })).http, 200);
  }
  const first = await pending();
  const second = await pending(first.next);
  assert.deepEqual(
    [first, second].map(({ plans }) => plans.map(({ plan }) => plan.planId)),
    [ids.slice(0, 32), ids.slice(32)],
  );
  assert.equal(second.next, null);
}, ["openssl"]);
