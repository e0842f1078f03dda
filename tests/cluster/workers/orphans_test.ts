import assert from "node:assert/strict";
import { parseSite } from "../../../src/site/schema.ts";
import { idsBefore } from "../../../src/platform/ids.ts";
import { cleanUp } from "../../../src/cluster/workers/cleanup.ts";
import { issueToWorker } from "../../../src/cluster/workers/start.ts";
import { keyReader } from "../../../src/core/files/key_reader.ts";
import { Database } from "../../../src/cluster/postgres/database.ts";
import { deliveryPorts } from "../../../src/cluster/workers/adapters/sql.ts";
import { postgresStore } from "../../../src/cluster/postgres/store.ts";
import { fileTransport } from "../../../src/cluster/workers/adapters/files.ts";
import { readyCluster, withPostgres } from "../../kit/cluster.ts";
import { FILE, observe, stagesOf, withWorker } from "../../kit/workers.ts";
import { range, until } from "../../kit/process.ts";

const test = withPostgres(["fsync=off"]);
const actions = ({ stages }) => stages.map(({ action }) => action);

/** Stages as a crash before the commit leaves them. */
function orphans(home, count, age = 3_600_000) {
  return range(count).map((i) => {
    const id = idsBefore(Date.now() - age) + `${i}`.padStart(9, "0");
    Deno.writeTextFileSync(home.path(`stages/${id}.stage`), "token\n", { mode: 0o600 });
    return id;
  });
}

test("an orphan is deleted only after its tombstone, in bounded pages, and a needed stage never", async (server) => {
  const home = await withWorker(server);
  await using gate = await home.gate();
  await observe(gate, home.read(FILE));
  const { deliveryId } = await home.ok("deliver rotate worker:a");
  orphans(home, 70);
  const [young] = orphans(home, 1, 0);
  await home.fails("deliver cleanup --limit 65", 2, "invalid_input");
  assert.deepEqual(actions(await home.ok("deliver cleanup --only finish")), []);

  const first = await home.ok("deliver cleanup --only authorize");
  assert.deepEqual(actions(first), range(64).fill("authorized"));
  assert.equal(first.more, true);
  assert.equal(stagesOf(home).length, 72);
  const second = await home.ok("deliver cleanup --only finish --limit 60");
  assert.deepEqual(actions(second), range(60).fill("deleted"));
  assert.equal(second.more, true);
  assert.equal((await home.ok("deliver cleanup")).more, false);
  assert.deepEqual(stagesOf(home), [deliveryId, young].map((id) => `${id}.stage`).sort());
  await home.ok(`deliver cleanup --stage ${young} --stage ${deliveryId}`);
  assert.deepEqual(stagesOf(home), [`${deliveryId}.stage`]);
  assert.equal((await home.actions("--action stage.discard")).length, 71);
  await using owner = home.connect("owner");
  await assert.rejects(owner`DELETE FROM discarded_stages`, /cannot be deleted/);
});

test("an inventory of over 128 fails closed, and naming the stages is the way back", async (server) => {
  const home = await withWorker(server);
  const ids = orphans(home, 129);
  // Files that are no stages must not use up the inventory.
  await home.sh("touch stages/other-{1..300}");
  assert.match(await home.fails("deliver cleanup", 4, "inventory_full"), /--stage ID/);
  assert.equal(stagesOf(home).length, 129);
  assert.equal(await home.sql("SELECT count(*) FROM discarded_stages"), "0");
  await home.ok(`deliver cleanup --stage ${ids[0]}`);
  for (const _ of range(2)) await home.ok("deliver cleanup");
  assert.deepEqual(stagesOf(home), []);
});

// In one process, on the product's own modules and role: 2,000 starts would take minutes.
test("in 1,000 races of a commit with a discard, exactly one wins", async (server) => {
  const cli = await readyCluster(server);
  await cli.sh("mkdir workers");
  const site = parseSite({ home: cli.dir, postgres: { hosts: [server.address] } });
  await using database = new Database(site, "admin", { connections: 3 });
  const files = fileTransport(site.folders.stages, site.workers);
  const caller = { actor: "test" };
  const wins = { commit: 0, discard: 0 };
  // Whoever won last is held back a little, which keeps the two neck and neck.
  let handicap = 0;
  const hold = async (trips) => {
    for (const _ of range(Math.max(trips, 0))) await database.send("SELECT 1");
  };
  for (const i of range(1000)) {
    let [stageId, cleaning] = [];
    const transport = {
      ...files,
      async stage(id, staged) {
        const stage = await files.stage(stageId = id, staged);
        cleaning = hold(-handicap).then(() => cleanUp(home, caller, { ids: [id], limit: 1 }));
        await hold(handicap);
        return stage;
      },
    };
    const home = {
      store: postgresStore(database, deliveryPorts),
      keyring: keyReader(site.folders.keyring),
      transportFor: () => transport,
      transports: () => [transport],
    };
    const target = { file: `${Deno.realPathSync(site.workers[0])}/${i}`, mode: "600" };
    const outcome = await issueToWorker(
      home,
      caller,
      { subject: `worker:${i}`, scopes: [] },
      target,
    ).catch((error) => error);
    assert.deepEqual((await cleaning).failed, []);
    const [{ committed, discarded }] = await database.send(
      `SELECT EXISTS (SELECT FROM peppermill.handovers WHERE handover_id = $1) AS committed,
        EXISTS (SELECT FROM peppermill.discarded_stages WHERE handover_id = $1) AS discarded`,
      [stageId],
    );
    assert.deepEqual(
      { discarded, outcome: outcome.state ?? outcome.code },
      { discarded: !committed, outcome: committed ? "published" : "conflict" },
      outcome.message,
    );
    wins[committed ? "commit" : "discard"]++;
    handicap += committed ? 1 : -1;
    if (committed) {
      await database.send("INSERT INTO peppermill.handover_steps VALUES ($1, 'aborted', 0)", [
        stageId,
      ]);
    }
  }
  assert.ok(wins.commit > 300 && wins.discard > 300, JSON.stringify(wins));
  assert.equal(cli.list("workers").length, wins.commit);
  assert.deepEqual(stagesOf(cli), []);
});

test("the database itself lets one of commit and discard win, under one advisory lock", async (server) => {
  const home = await readyCluster(server);
  const { credentialId, keyId } = await home.issue();
  const commit = (id) =>
    `INSERT INTO handovers (handover_id, courier, subject, credential_id, key_id, fingerprint, created_at)
    VALUES ('${id}', 'c', 's', '${credentialId}', '${keyId}', 'f', 0)`;
  const discard = (id) => `INSERT INTO discarded_stages VALUES ('${id}', 0)`;
  await using first = home.connect("admin");
  await using second = home.connect("admin");
  for (const [winner, loser] of [[discard("a"), commit("a")], [commit("b"), discard("b")]]) {
    let lost;
    await first.begin(async (tx) => {
      await tx.unsafe(winner);
      lost = assert.rejects(second.unsafe(loser).execute(), /stages cannot be/);
      const waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted";
      await until(async () => await home.sql(waiting) === "1");
    });
    await lost;
  }
});
