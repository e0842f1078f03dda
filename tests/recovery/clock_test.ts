import assert from "node:assert/strict";
import { Home } from "../kit/home.ts";
import { clockAt, testWith } from "../kit/process.ts";

const test = (name, fn) => testWith(["faketime"], name, fn);
const [IN_1970, IN_2040] = ["@1970-01-02 00:00:00", "@2040-01-01 00:00:00"];

test("1970, then 2040, then the right time: nothing revives, no key goes, nobody is locked out", async () => {
  const past = await Home.init({ env: clockAt("-100d") });
  const [expired, valid, eternal, ...leaked] = await past.issueMany(
    ["1d", "1y", "never", "never", "never"].map((expires) => ({ subject: "user:a", expires })),
  );
  await past.ok("key rotate");
  const home = past.at();

  // One gate lives through all of it.
  const setClock = Home.cluster?.setClock ??
    ((time) => Deno.writeTextFileSync(home.path("clock"), time));
  setClock(IN_1970);
  const env = { ...clockAt(), FAKETIME_TIMESTAMP_FILE: home.path("clock"), FAKETIME_NO_CACHE: "1" };
  await using gate = await Object.assign(home.at(), { env }).gate();
  const statuses = () =>
    Promise.all([expired, valid, eternal].map(({ token }) => gate.status(token)));

  for (const [time, expected] of [[IN_1970, [503, 503, 200]], [IN_2040, [401, 401, 200]]]) {
    setClock(time);
    const wrong = home.at(time);
    for (
      const line of [
        "credential issue --subject user:b",
        "key rotate",
        `rollover start ${eternal.credentialId}`,
        "rollover complete --due",
        "gc acknowledgements",
        `gc key ${home.firstKey}`,
      ]
    ) {
      assert.match(await wrong.fails(line, 1, "clock_suspect"), /Set the clock/);
    }
    const { credentialId, token } = leaked.pop();
    await wrong.ok(`credential revoke ${credentialId}`);
    assert.equal(await gate.status(token), 401);
    assert.equal((await wrong.report("status")).findings[0].code, "clock_suspect");
    assert.deepEqual(await statuses(), expected);
    await wrong.fails(`gc key ${home.firstKey}`, 1, "clock_suspect");
  }
  await home.at(IN_1970).fails("clock confirm", 1, "clock_suspect");

  setClock("+0");
  assert.deepEqual(await statuses(), [401, 200, 200]);
  assert.equal(await gate.status((await home.issue()).token), 200);
  assert.deepEqual([await home.states(), (await home.report("status")).exit], [[
    "retired",
    "active",
  ], 0]);
});

test("a first boot with a wrong clock makes no key, and init works once it is right", async () => {
  const home = new Home();
  for (const time of [IN_1970, IN_2040]) await home.at(time).fails("init", 1, "clock_suspect");
  assert.equal((await home.ok("init")).status, "created");
  assert.equal(await home.verdict((await home.issue()).token), 0);
});

test("a gap of months needs no confirmation, and one of years needs one command", async () => {
  const home = await Home.init();
  await home.at("+366d").fails("key rotate", 1, "clock_suspect");
  await home.at("+280d").issue();
  const { token } = await home.at("+560d").issue("--expires 10y");
  const later = home.at("+1500d");
  assert.equal(await later.verdict(token), 0);
  assert.match(await later.fails("key rotate", 1, "clock_suspect"), /clock confirm/);
  await later.ok("clock confirm");
  await later.ok("key rotate");
});

test("a clock that is set back revives nothing known to have expired, and stops no valid token", async () => {
  const home = await Home.init();
  const [brief, lasting] = [await home.issue("--expires 2h"), await home.issue()];
  await home.at("+8h").issue();
  assert.deepEqual([await home.verdict(brief.token), await home.verdict(lasting.token)], [1, 0]);
  await home.fails("credential issue --subject user:a", 1, "clock_suspect");
  await home.ok("clock confirm");
  assert.equal(await home.verdict(brief.token), 0);
  await home.issue();
});

test("status names a credential that outlived its key, and it can be replaced", async () => {
  const home = await Home.init();
  await home.issue("--expires 50d");
  await home.ok("key rotate");
  await home.at("+60d").ok(`gc key ${home.firstKey}`);
  await home.ok("clock confirm");
  const [{ code, fix }] = (await home.report("status")).findings;
  assert.equal(code, "key_outlived");
  assert.match(await home.sh(/`([^`]+)`/.exec(fix)[1]), /outbox/);
});
