// Clusters that 0.1.0 made, with its own executables and its own library.
import assert from "node:assert/strict";
import { fileKeyring, openOutputs } from "@peppermill/peppermill/outputs";
import { EXECUTABLES } from "../../src/site/executables.ts";
import { checkOut } from "../../scripts/lib/released.ts";
import { findTool } from "../../scripts/lib/tools.ts";
import { emptyCluster } from "../kit/cluster.ts";
import { FILE, observe, withKubernetes } from "../kit/workers.ts";
import { buildReleased, Home } from "../kit/home.ts";
import { equip, managerSite } from "../kit/approvals.ts";
import { publisher, registry } from "../kit/packages.ts";
import { range, scratch, sh, until } from "../kit/process.ts";
import { underLoad } from "../kit/load.ts";

const test = withKubernetes();

/** A home whose `bin` is 0.1.0's, until `upgrade` is called. */
async function releasedCluster(server, names, more = {}) {
  const site = { postgres: { hosts: [server.address] }, ...more };
  const home = await emptyCluster(server, { site });
  const current = home.through(home.bin);
  home.bin = buildReleased(1, names.map((name) => `peppermill-${name}`), site);
  await home.ok("setup init");
  await home.ok("init");
  return Object.assign(home, { current, upgrade: () => home.bin = current.bin });
}

/** Every row of the tables that hold what users stored. */
async function contentOf(home, tables) {
  const rows = (table) => `SELECT md5(string_agg(t::text, '' ORDER BY t::text)) FROM ${table} t`;
  return await home.sql(...tables.map(rows));
}

test(
  "a cluster from 0.1.0 migrates under load with every row, and its open work goes on",
  async (server, kubernetes) => {
    const { host } = await registry();
    const site = {
      managers: { ...managerSite("package").managers },
      registries: { [host]: {} },
      kubernetes: { name: "test", servers: [kubernetes.servers[0].address], account: "account" },
    };
    const names = Object.keys(EXECUTABLES).flatMap((name) =>
      /^peppermill-(setup|admin|deliver|cluster-gate|request|package.*|output-retire)$/.exec(name)
        ?.slice(1) ?? []
    );
    const home = await publisher(
      await equip(await releasedCluster(server, names, site), "package"),
      [host],
    );
    const [kept, revoked, rolling] = await home.issueMany(
      range(2000).map((i) => ({ subject: `user:${i}` })),
    );
    await home.ok(`credential revoke ${revoked.credentialId}`);
    const recorded = await home.issue("--mutation before");
    const rollover = await home.ok(`rollover start ${rolling.credentialId}`);
    await home.sh("mkdir -p workers/a");
    await home.ok(`deliver issue worker:a --file ${FILE}`);
    const first = home.read(FILE);
    await using oldGate = await home.gate();
    await observe(oldGate, first);
    await home.ok("deliver rotate worker:a --overlap 0s");

    await kubernetes.mountAccount(
      "peppermill",
      "peppermill-package-executor",
      home.path("account"),
    );
    const approve = async (verb, version) =>
      home.approved(`${verb} shop`, await home.release(version, `${host}/${home.name}/greeter`));
    {
      await using _ = await home.manager();
      await approve("install", "1.0.0");
      await home.ok("converge");
      await approve("upgrade", "2.0.0");
    }
    await home.ok("retire rotate");
    const seal = `import { fileKeyring, openOutputs } from "./src/library/outputs.ts";
    await using outputs = openOutputs({ config: "${home.dir}/config", material: fileKeyring("${home.dir}/output-keys") });
    await outputs.seal("run", "sealed before", { retention: "1h" });`;
    await sh(`deno eval '${seal}'`, { cwd: checkOut(1, scratch()) });

    const tables = (await home.sql(`SELECT tablename FROM pg_tables WHERE schemaname = 'peppermill'
    AND tablename NOT IN ('migrations', 'schema_objects', 'gates', 'last_used', 'turn')`)).split(
      "\n",
    );
    const before = await contentOf(home, tables);
    home.upgrade();
    await using gate = await home.gate();
    assert.match(
      await home.fails("key rotate", 4, "schema_mismatch"),
      /format 1.*format 2.*setup init/,
    );
    const [rolled, delivered] = [home.read(rollover.path), home.read(FILE)];
    const held = [kept, rolling, rolled, first, delivered, revoked];
    await underLoad([gate], held, [200, 200, 200, 200, 200, 401], async () => {
      assert.equal((await home.ok("setup init")).migrated, 1);
      assert.equal(await contentOf(home, tables), before);
    });
    assert.equal(await oldGate.status(kept.token), 503);

    assert.equal((await home.issue("--mutation before")).credentialId, recorded.credentialId);
    await home.ok(`rollover ack ${rollover.rolloverId}`, rolled);
    await home.ok(`rollover complete ${rollover.rolloverId}`);
    assert.equal(await observe(gate, delivered), true);
    await home.ok("deliver recover");

    assert.deepEqual(
      await gate.statusesOf({ kept, rolling, rolled, first, delivered, revoked }),
      { kept: 200, rolling: 401, rolled: 200, first: 401, delivered: 200, revoked: 401 },
    );
    const [{ generation, state }] = (await home.ok("converge")).installs;
    assert.deepEqual({ generation, state }, { generation: 2, state: "active" });
    await using outputs = openOutputs({
      config: home.path("config"),
      material: fileKeyring(home.path("output-keys")),
    });
    assert.equal(new TextDecoder().decode((await outputs.open("run")).content), "sealed before");
    assert.equal((await home.report("status")).exit, 0);
  },
  ["openssl", "docker-registry"],
);

test("a cluster's migration survives a kill at each message that it sends", async (server) => {
  const home = await releasedCluster(server, ["setup", "admin"]);
  const { token } = await home.issue();
  home.upgrade();
  await using gate = await home.gate();
  const format = () => home.sql("SELECT count(*) FROM migrations");
  let kills = 0;
  while (await format() === "1") {
    const kill = [
      findTool("strace"),
      "-o",
      "/dev/null",
      "-e",
      `inject=sendto:signal=KILL:when=${++kills}`,
    ];
    assert.equal((await home.run("setup init", undefined, kill)).signal, "SIGKILL");
    await until(async () =>
      await home.sql("SELECT count(*) FROM pg_stat_activity WHERE usename LIKE '%owner'") === "0"
    );
    assert.equal(await gate.status(token), 200);
  }
  assert.ok(kills > 5);
  assert.equal((await home.ok("setup init")).status, "existing");
  assert.equal(await gate.status((await home.issue()).token), 200);
}, ["strace"]);

test("a dump from before the migration keeps what was ended after it", async (server) => {
  const home = await releasedCluster(server, ["setup", "admin"]);
  const [kept, revoked] = [await home.issue(), await home.issue()];
  const dump = await home.dump();
  home.upgrade();
  await home.ok("setup init");
  await home.ok(`credential revoke ${revoked.credentialId}`);
  await home.sql("DROP SCHEMA peppermill CASCADE");
  await home.load(dump);
  await home.ok("setup init");
  await using gate = await home.gate();
  assert.deepEqual(await gate.statusesOf({ kept, revoked }), { kept: 503, revoked: 503 });
  await home.ok("restore");
  assert.deepEqual(await gate.statusesOf({ kept, revoked }), { kept: 200, revoked: 401 });
});

test("a gate starts on a later format that says it may, and no command does", async (server) => {
  const home = await emptyCluster(server);
  await home.ok("setup init");
  await home.ok("init");
  const { token } = await home.issue();
  await home.sql(
    "INSERT INTO migrations VALUES (3, 'later')",
    `GRANT SELECT ON imports TO peppermill_${home.name}_runtime`,
  );
  await using gate = await home.gate();
  assert.equal(await gate.status(token), 200);
  assert.match(await home.fails("key list", 4, "store_newer"), /format 3/);
});

test("an export from 0.1.0 moves into a cluster, unless it is at odds with itself", async (server) => {
  const edge = await Home.init({ bin: buildReleased(1, ["peppermill"]) });
  const { token } = await edge.issue("--scope files:guest --mutation before");
  const { stdout: exported } = await edge.run("export");
  const home = await emptyCluster(server);
  await home.ok("setup init");
  await home.sh(`cp -a ${edge.dir}/{keyring,backup} .`);
  await home.fails(
    "setup import",
    2,
    "invalid_input",
    exported.replace(/(.*)files:guest/s, "$1files:admin"),
  );
  assert.match((await home.ok("setup import", exported)).hint, /still answers/);
  await home.ok("credential verify --scope files:guest", token);
  assert.equal((await home.issue("--scope files:guest --mutation before")).status, "existing");
});
