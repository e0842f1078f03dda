// A cluster's database that has gone back in time.
import assert from "node:assert/strict";
import {
  emptyCluster,
  readyCluster,
  startPostgres,
  statusesAt,
  withPostgres,
} from "../../kit/cluster.ts";
import { FILE, observe, withWorker } from "../../kit/workers.ts";
import { scratch, testWith, until } from "../../kit/process.ts";

const test = withPostgres();

test("no gate serves a restored dump until restore has run, and endings go through meanwhile", async (server) => {
  const home = await readyCluster(server);
  const [kept, revoked, meanwhile] = await home.issueMany(
    [..."abc"].map((id) => ({ subject: `user:${id}` })),
  );
  await home.sql("VACUUM FREEZE", "VACUUM FULL");
  await home.sh(`${home.client("pg_dump")} -Fc -f dump`);
  await home.ok(`credential revoke ${revoked.credentialId}`);
  const used = (await home.lines("audit list --all")).at(-1).seq;
  await using running = await home.gate();
  assert.deepEqual(await statusesAt(running, { kept, revoked }), { kept: 200, revoked: 401 });

  await home.sh(`${home.client("pg_restore")} --clean --exit-on-error dump`);
  await using started = await home.gate();
  for (const gate of [running, started]) {
    assert.deepEqual(await statusesAt(gate, { kept, revoked }), { kept: 503, revoked: 503 });
    assert.equal((await gate.get("/readyz")).status, 503);
  }
  for (const line of ["credential issue --subject user:d", "gc acknowledgements", "collect"]) {
    assert.match(await home.fails(line, 4, "restore_needed"), /`peppermill-admin restore`/);
  }
  const { exit, findings } = await home.report("status");
  assert.deepEqual({ exit, finding: findings[0].code }, { exit: 4, finding: "restore_needed" });
  await home.ok(`credential revoke ${meanwhile.credentialId}`);

  assert.equal((await home.ok("restore")).replayed, 1);
  for (const gate of [running, started]) {
    assert.deepEqual(await statusesAt(gate, { kept, revoked, meanwhile }), {
      kept: 200,
      revoked: 401,
      meanwhile: 401,
    });
  }
  const since = (await home.lines("audit list --all")).slice(-4);
  assert.deepEqual(since.map(({ action }) => action), [
    "database.rewind",
    "credential.revoke",
    "credential.revoke",
    "database.restore",
  ]);
  for (const { seq } of since) assert.ok(seq > used, `event number ${seq} was used before`);
  assert.equal((await home.report("status")).exit, 0);
});

test("restore names the Workers whose tokens are lost, and each can be delivered to again", async (server) => {
  const home = await withWorker(server);
  await home.sh("mkdir workers/b workers/c");
  await using gate = await home.gate();
  const held = (name) => home.read(`workers/${name}/token`);
  await home.ok("deliver issue worker:b --scope write --file workers/b/token");
  const first = { firstOfA: held("a"), firstOfB: held("b") };
  const statuses = () => statusesAt(gate, { ...first, a: held("a"), b: held("b"), c: held("c") });
  for (const token of Object.values(first)) await observe(gate, token);
  const copy = await home.backUp();

  // The first is rotated twice, the second is in the middle of it, and the third is new.
  for (const _ of [1, 2]) {
    await home.ok("deliver rotate worker:a --overlap 0s");
    await observe(gate, held("a"));
    await home.ok("deliver recover");
  }
  await home.ok("deliver rotate worker:b");
  await home.ok("deliver issue worker:c --file workers/c/token");

  const { needNewToken } = await home.goBack(copy);
  assert.deepEqual(needNewToken.map(({ fix }) => fix), [
    "peppermill-deliver rotate worker:a",
    "peppermill-deliver rotate worker:b",
    "peppermill-deliver issue worker:c",
  ]);
  assert.deepEqual(await statuses(), { firstOfA: 401, firstOfB: 200, a: 401, b: 401, c: 401 });
  await home.ok("deliver rotate worker:a --overlap 0s");
  await home.ok("deliver rotate worker:b --overlap 0s");
  await home.ok("deliver issue worker:c --file workers/c/token");
  for (const name of "abc") await observe(gate, held(name));
  await home.ok("deliver recover");
  assert.equal(await gate.status(home.read(FILE), "?scope=read"), 200);
  assert.deepEqual(await statuses(), { firstOfA: 401, firstOfB: 401, a: 200, b: 200, c: 200 });
  assert.equal((await home.report("status")).exit, 0);
});

test("deliveries that cannot reach the journal make the time since its last entry unknown", async (server) => {
  const home = await withWorker(server);
  await home.sh("mv backup device; rm keyring/.endings; mkdir keyring/.endings");
  await using gate = await home.gate();
  await observe(gate, home.read(FILE));
  assert.match((await home.ok("deliver rotate worker:a")).warning, /journal/);
  await home.sh("mv device backup; rmdir keyring/.endings");
  await home.loseFor(await home.backUp());
  assert.match(await home.fails("restore", 1, "period_unknown"), /to the loss/);
});

test("a role binding that was revoked since the dump must be revoked again first", async (server) => {
  const home = await readyCluster(server);
  await home.ok("setup project create billing");
  await home.ok("setup binding grant billing user:a worker-admin");
  const copy = await home.backUp();
  await home.ok("setup binding revoke billing user:a worker-admin");
  await home.loseFor(copy);
  await home.sh(/`([^`]+)`/.exec(await home.fails("restore", 1, "wrong_state"))[1]);
  await home.ok("restore");
  assert.deepEqual((await home.ok("setup binding list billing")).bindings, []);
});

testWith(
  ["postgres"],
  "a running gate refuses a history that has gone backwards, and so then do all",
  async () => {
    await using primary = await startPostgres();
    await using standby = await primary.standby(scratch());
    const hosts = [primary.address, standby.address];
    const home = await emptyCluster(primary, { hosts });
    await home.ok("setup init");
    await home.ok("init");
    const [kept, revoked] = [await home.issue(), await home.issue()];
    const count = "SELECT count(*) FROM peppermill.credentials";
    await until(async () => await standby.sql(home.name, count).catch(() => 0) === "2");
    await standby.sql(
      "postgres",
      "ALTER SYSTEM SET primary_conninfo = ''",
      "SELECT pg_reload_conf()",
    );
    await until(async () =>
      await primary.sql("postgres", "SELECT count(*) FROM pg_stat_replication") === "0"
    );

    await home.ok(`credential revoke ${revoked.credentialId}`);
    await using gate = await home.gate();
    await primary[Symbol.asyncDispose]();
    await standby.sql("postgres", "SELECT pg_promote()");
    await until(async () => {
      assert.equal(await gate.status(revoked.token), 503);
      return await standby.sql(home.name, "SELECT peppermill.home_state()") === "copied";
    });
    await using newcomer = await home.gate();
    assert.deepEqual(await statusesAt(newcomer, { kept, revoked }), { kept: 503, revoked: 503 });

    await home.ok("restore");
    for (const one of [gate, newcomer]) {
      assert.deepEqual(await statusesAt(one, { kept, revoked }), { kept: 200, revoked: 401 });
    }
  },
);

test("an application's grant to PUBLIC holds up no revocation or disabling", async (server) => {
  const home = await readyCluster(server);
  const [revoked, off] = await home.issueMany([{ subject: "user:a" }, { subject: "user:b" }]);
  await using gate = await home.gate();
  await home.sql("CREATE TABLE public.orders (id int)", "GRANT SELECT ON public.orders TO PUBLIC");
  for (const line of [`credential revoke ${revoked.credentialId}`, "identity disable user:b"]) {
    assert.equal((await home.ok(line)).warning, undefined);
  }
  await home.ok("credential revoke --subject user:b");
  assert.deepEqual(await statusesAt(gate, { revoked, off }), { revoked: 401, off: 401 });
  await home.fails("identity enable user:b", 4, "role_mismatch");
});
