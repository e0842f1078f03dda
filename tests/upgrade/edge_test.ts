// Homes that 0.1.0 made, with its own executables.
import assert from "node:assert/strict";
import { buildReleased, Home } from "../kit/home.ts";
import { clockAt, range, testWith } from "../kit/process.ts";
import { underLoad } from "../kit/load.ts";

const KEY = "sk_example_0123456789abcdef";
const LISTS = [
  "credential list --all",
  "identity list --all",
  "key list --all",
  "rollover list",
  "audit list --all",
];

const released = (env) =>
  Home.init({ bin: buildReleased(1, ["peppermill", "peppermill-gate"]), env });
const listsOf = (home) => Array.fromAsync(LISTS, (line) => home.lines(line));
const isMigrated = (home) =>
  home.value("SELECT count(*) FROM sqlite_schema WHERE name = 'home'") === "1";

Deno.test("a home from 0.1.0 opens whole, and its first change migrates it under both gates", async () => {
  const old = await released();
  const [kept, revoked, rolling, later] = await old.issueMany(
    range(2000).map((i) => ({ subject: `user:${i}` })),
  );
  await old.ok("key rotate");
  await old.ok("import keys", `subject,key\nuser:k,${KEY}\n`);
  await old.ok(`credential revoke ${revoked.credentialId}`);
  const recorded = await old.issue("--mutation before");
  const { rolloverId, path } = await old.ok(`rollover start ${rolling.credentialId}`);
  const [home, fresh] = [new Home({ dir: old.dir }), old.read(path)];

  const before = await listsOf(old);
  assert.deepEqual(await listsOf(home), before);
  assert.equal((await home.report("status")).exit, 0);
  assert.equal(isMigrated(home), false);

  await using oldGate = await old.gate();
  await using gate = await home.gate();
  await underLoad(
    [oldGate, gate],
    [kept, KEY, rolling, fresh, revoked],
    [200, 200, 200, 200, 401],
    async () => {
      await home.ok(`rollover ack ${rolloverId}`, fresh);
      await home.ok("key rotate");
    },
  );
  assert.ok(isMigrated(home));
  assert.deepEqual((await home.lines("audit list --all")).slice(0, before[4].length), before[4]);
  const replayed = await home.issue("--mutation before");
  assert.equal(replayed.status, "existing");
  assert.equal(replayed.credentialId, recorded.credentialId);
  await home.ok(`rollover complete ${rolloverId}`);
  await home.ok(`credential revoke ${later.credentialId}`);
  const issued = await home.issue();
  for (const one of [oldGate, gate]) {
    assert.deepEqual(await one.statusesOf({ rolling, later, fresh, issued }), {
      rolling: 401,
      later: 401,
      fresh: 200,
      issued: 200,
    });
  }
});

Deno.test("0.1.0 can take a migrated home back, and what it ends then reaches the journal", async () => {
  const old = await released();
  const home = new Home({ dir: old.dir });
  const [kept, revoked] = [await home.issue(), await home.issue()];
  const copy = await home.backUp();
  await old.ok(`credential revoke ${revoked.credentialId}`);
  assert.equal(await old.verdict(kept.token), 0);
  assert.equal(await old.verdict((await old.issue()).token), 0);
  assert.equal((await home.report("status")).exit, 0);
  await home.goBack(copy);
  assert.equal(await home.verdict(kept.token), 0);
  assert.equal(await home.verdict(revoked.token), 1);
});

testWith(
  ["faketime"],
  "a home that was quiet for months keeps its verdicts, and its GC waits for a confirmation",
  async () => {
    const old = await released(clockAt("-100d"));
    const notBefore = new Date(Date.now() - 86_400_000).toISOString();
    const expired = await old.issue("--expires 50d");
    await old.ok("key rotate");
    const begun = await old.issue(`--not-before ${notBefore}`);
    const home = new Home({ dir: old.dir });
    await using gate = await home.gate();
    await underLoad([gate], [expired, begun], [401, 200], () => home.issue());
    assert.deepEqual(await gate.statusesOf({ expired, begun }), { expired: 401, begun: 200 });
    assert.match(await home.fails(`gc key ${old.firstKey}`, 1, "key_in_use"), /clock confirm/);
    await home.ok("clock confirm");
    await home.ok(`gc key ${old.firstKey}`);
  },
);

Deno.test("a later format is named by commands, and served by a gate for as long as it says so", async () => {
  const home = await Home.init();
  const { token } = await home.issue();
  using db = home.database();
  db.exec("UPDATE home SET format = 3");
  assert.match(await home.fails("key rotate", 4, "store_newer"), /format 3.*up to 2/);
  await using gate = await home.gate();
  assert.equal(await gate.status(token), 200);
  db.exec("PRAGMA user_version = 3");
  assert.equal(await gate.status(token), 503);
});
