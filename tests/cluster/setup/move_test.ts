// Exactly one database answers for a credential, before, during and after a move.
import assert from "node:assert/strict";
import { openCredentials } from "../../../src/library/credentials.ts";
import { emptyCluster, withPostgres } from "../../kit/cluster.ts";
import { buildReleased, Home } from "../../kit/home.ts";
import { range, spawn, until } from "../../kit/process.ts";

const test = withPostgres();

/** An edge home and an empty cluster in one folder, as the guide has them. */
async function both(server) {
  const cluster = await emptyCluster(server);
  await cluster.ok("setup init");
  const edge = await Home.init({ dir: cluster.dir, bin: cluster.bin });
  return { edge, cluster, held: await edge.issue("--scope files:guest") };
}

test("the move shuts the edge: its gates, its commands, its handles and its backups", async (server) => {
  const { edge, cluster, held } = await both(server);
  const copy = await edge.backUp();
  await using gate = await edge.gate();
  await using oldGate = await edge.through(buildReleased(1, ["peppermill-gate"])).gate();
  using handle = openCredentials(edge.dir);
  await handle.issue({ subject: "user:b" });
  const statuses = async () => ({
    gate: await gate.status(held.token),
    oldGate: await oldGate.status(held.token),
  });
  assert.deepEqual(await statuses(), { gate: 200, oldGate: 200 });

  await edge.sh("peppermill export | peppermill-setup import");
  assert.equal(await cluster.verdict(held.token), 0);
  await cluster.ok(`credential revoke ${held.credentialId}`);
  const { keyId } = await cluster.ok("key rotate");
  async function assertShut() {
    assert.deepEqual(await statuses(), { gate: 503, oldGate: 503 });
    for (
      const line of [`credential revoke ${held.credentialId}`, "key rotate", `gc discard ${keyId}`]
    ) {
      assert.match(await edge.fails(line, 4, "home_moved"), /peppermill-admin/);
    }
    await assert.rejects(handle.disable("user:b"), { code: "home_moved" });
    const { exit, findings } = await edge.report("status");
    assert.equal(exit, 4);
    assert.deepEqual(findings.map(({ code }) => code), ["home_moved"]);
    assert.match(await edge.fails("export --cancel", 1, "wrong_state"), /cluster has imported/);
  }
  await assertShut();
  assert.equal((await edge.goBack(copy)).moved, true);
  await assertShut();
  assert.equal((await cluster.report("status")).exit, 0);
});

test("after an import that failed, the edge can be taken back, and that export is void", async (server) => {
  const { edge, cluster, held } = await both(server);
  await using gate = await edge.gate();
  const { stdout: exported } = await edge.run("export");
  const altered = exported.replaceAll("files:guest", "files:admin");
  assert.match(await cluster.fails("setup import", 2, "invalid_input", altered), /checksum/);
  await cluster.fails("setup import", 2, "invalid_input", exported + exported);
  assert.equal(await gate.status(held.token), 503);

  assert.equal((await edge.ok("export --cancel")).status, "created");
  assert.equal(await gate.status(held.token), 200);
  await edge.ok(`credential revoke ${held.credentialId}`);
  assert.match(await cluster.fails("setup import", 3, "conflict", exported), /taken back/);

  await edge.run("export");
  await edge.sh("peppermill export | peppermill-setup import");
  assert.equal(await cluster.verdict(held.token), 1);
});

test("the edge answers until the export's last line, and a revocation meanwhile is not left behind", async (server) => {
  const { edge, cluster, held } = await both(server);
  await edge.issueMany(range(1000).map((i) => ({ subject: `user:${i}` })));
  await edge.sh("mkfifo go");
  const script =
    "set -o pipefail; peppermill export | { head -c 1; echo >&2 begun; read < go; cat; }";
  const env = { PATH: `${edge.bin}:${Deno.env.get("PATH")}` };
  await using slow = spawn(["bash", "-c", script], { cwd: edge.dir, env });
  await slow.waitFor(/begun/);
  assert.equal(await edge.verdict(held.token), 0);
  await edge.ok(`credential revoke ${held.credentialId}`);
  await edge.sh("echo > go");
  await until(() => slow.ended);
  assert.equal((await slow.stop()).code, 3);
  await cluster.fails("setup import", 2, "invalid_input", slow.stdout);
  await edge.issue();
});
