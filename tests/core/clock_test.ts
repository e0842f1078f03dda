import assert from "node:assert/strict";
import { Home } from "../kit/home.ts";
import { clockAt, testWith, until } from "../kit/process.ts";

const test = (name, fn) => testWith(["faketime"], name, fn);
const [IN_1970, IN_2040] = ["@1970-01-02 00:00:00", "@2040-01-01 00:00:00"];

test("1970, then 2040, then the right time: nothing revives, no pepper goes, nobody is locked out", async () => {
  const past = await Home.init({ env: clockAt("-100d") });
  const [expired, valid, eternal, ...leaked] = await past.issueMany(
    ["1d", "1y", "never", "never", "never"].map((expires) => ({ subject: "user:a", expires })),
  );
  await past.ok("key rotate");
  const home = past.at();
  await home.ok("clock confirm");

  // One gate lives through all of it.
  await using gate = await home.gateWithClock(IN_1970);
  const { setClock } = gate;
  const statuses = () => gate.statusesOf({ expired, valid, eternal });

  for (const time of [IN_1970, IN_2040]) {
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
    assert.deepEqual(await statuses(), { expired: 401, valid: 503, eternal: 200 }, time);
    await wrong.fails(`gc key ${home.firstKey}`, 1, "clock_suspect");
  }
  await home.at(IN_1970).fails("clock confirm", 1, "clock_suspect");

  setClock("+0");
  assert.deepEqual(await statuses(), { expired: 401, valid: 200, eternal: 200 });
  assert.equal(await gate.status((await home.issue()).token), 200);
  assert.deepEqual(await home.states(), [
    "retired",
    "active",
  ]);
  assert.equal((await home.report("status")).exit, 0);
});

test("a first boot with a wrong clock makes no pepper, and init works once it is right", async () => {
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
  assert.equal(await home.verdict(brief.token), 1);
  assert.equal(await home.verdict(lasting.token), 0);
  await home.fails("credential issue --subject user:a", 1, "clock_suspect");
  await home.ok("clock confirm");
  assert.equal(await home.verdict(brief.token), 0);
  await home.issue();
});

test("status names a credential that outlived its pepper, and it can be replaced", async () => {
  const home = await Home.init();
  await home.issue("--expires 50d");
  await home.ok("key rotate");
  await home.at("+60d").ok("clock confirm");
  await home.at("+60d").ok(`gc key ${home.firstKey}`);
  await home.ok("clock confirm");
  const [{ code, fix }] = (await home.report("status")).findings;
  assert.equal(code, "key_outlived");
  assert.match(await home.sh(/`([^`]+)`/.exec(fix)[1]), /outbox/);
});

const inDays = (days) => new Date(Date.now() + days * 86_400_000).toISOString();

/** Tokens that end, and that begin, in 100 days, and one that is valid throughout. */
async function aroundDay100(home) {
  const [ending, beginning, lasting] = await home.issueMany(
    [{ expires: "100d" }, { notBefore: inDays(100), expires: "5y" }, { expires: "5y" }]
      .map((terms) => ({ subject: "user:a", ...terms })),
  );
  return { ending, beginning, lasting };
}

test("where a jump that nobody witnessed decides a verdict it is 503, and status names the remedy", async () => {
  const home = await Home.init();
  const held = await aroundDay100(home);
  await using gate = await home.gateWithClock("+0");
  assert.deepEqual(await gate.statusesOf(held), { ending: 200, beginning: 401, lasting: 200 });
  gate.setClock("+200d");
  assert.deepEqual(await gate.statusesOf(held), { ending: 503, beginning: 503, lasting: 200 });
  await home.at("+200d").issue();

  gate.setClock("+0");
  assert.deepEqual(await gate.statusesOf(held), { ending: 503, beginning: 503, lasting: 200 });
  assert.equal(await home.verdict(held.beginning.token), 4);
  const { exit, findings: [{ code, fix }] } = await home.report("status");
  assert.deepEqual({ exit, code }, { exit: 4, code: "clock_suspect" });
  await home.sh(/`([^`]+)`/.exec(fix)[1]);
  assert.deepEqual(await gate.statusesOf(held), { ending: 200, beginning: 401, lasting: 200 });

  // This time the jump is real: the device was off.
  gate.setClock("+200d");
  assert.equal((await home.at("+200d").report("status")).exit, 4);
  await home.at("+200d").ok("clock confirm");
  assert.deepEqual(await gate.statusesOf(held), { ending: 401, beginning: 200, lasting: 200 });
});

test("a device that boots with an old clock goes on serving, and revives nothing", async () => {
  const home = await Home.init();
  const held = await aroundDay100(home);
  await home.at("+200d").ok("clock confirm");
  await using gate = await home.gateWithClock("+50d");
  assert.deepEqual(await gate.statusesOf(held), { ending: 401, beginning: 200, lasting: 200 });
  assert.equal((await gate.get("/readyz")).status, 200);
});

test("regular runs of status witness time", async () => {
  const home = await Home.init();
  const { token } = await home.issue("--expires 4d");
  for (const days of ["+1.5d", "+3d", "+4.5d"]) await home.at(days).report("status");
  assert.equal(await home.at("+5d").verdict(token), 1);
  assert.equal((await home.at("+5d").report("status")).exit, 0);
});

test("a gate that has served for 301 days with no change has witnessed them", async () => {
  const home = await Home.init();
  const { ending, beginning, lasting } = await aroundDay100(home);
  const gate = await home.gateWithClock("+0", { elapsing: true });
  assert.equal(await gate.status(ending.token), 200);
  gate.setClock("+301d");
  const statuses = () => gate.statuses(ending, beginning, lasting).catch(() => {});
  await until(async () => `${await statuses()}` === "401,200,200");
  const later = home.at("+301d");
  await until(async () => await later.verdict(ending.token) === 1);
  await gate.stop("SIGKILL");

  await later.ok(`credential revoke ${lasting.credentialId}`);
  const [{ at }] = (await later.ok("audit list --reverse --limit 1")).events;
  assert.ok(at > inDays(300.9), at);
  await later.issue();
  assert.equal((await later.report("status")).exit, 0);
});
