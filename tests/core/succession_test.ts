// What ends, and what is spared, when a credential has a successor.
import assert from "node:assert/strict";
import { openCredentials } from "../../src/library/credentials.ts";
import { Home, onEdge } from "../kit/home.ts";
import { range, testWith } from "../kit/process.ts";
import { expire, findingsOf, removeToken, rolling, rollOver } from "../kit/rollover.ts";

const stateOf = async (home, id) => (await home.ok(`rollover show ${id}`)).state;

Deno.test("revoking a credential revokes its open successor, unless that is to be kept", async () => {
  const home = await Home.init();
  for (const acknowledged of [false, true]) {
    const { old, started, id, token, oldAndFresh } = await rolling("", home);
    if (acknowledged) await home.ok(`rollover ack ${id}`, token);
    const revoked = await home.ok(`credential revoke ${old.credentialId}`);
    assert.equal(revoked.version, 2);
    assert.equal(revoked.revokedSuccessorId, started.credentialId);
    assert.equal(revoked.openRolloverId, null);
    assert.equal(revoked.liveSuccessorId, null);
    assert.deepEqual(await oldAndFresh(), { old: 1, fresh: 1 });
    assert.deepEqual(home.list("outbox"), []);
    const events = (await home.lines("audit list --all"))
      .filter(({ mutationId }) => mutationId === revoked.mutationId);
    assert.deepEqual(events.map(({ action }) => action), [
      "credential.revoke",
      "credential.revoke",
      "rollover.abort",
    ]);
  }

  const { old, started, id, oldAndFresh } = await rolling("", home);
  const kept = await home.ok(`credential revoke ${old.credentialId} --keep-successor`);
  assert.equal(kept.openRolloverId, id);
  assert.equal(kept.liveSuccessorId, started.credentialId);
  assert.deepEqual(await oldAndFresh(), { old: 1, fresh: 0 });
  assert.equal(home.list("outbox").length, 1);
  await home.fails("credential revoke --subject user:alice --keep-successor", 2, "invalid_input");
  await home.ok("credential revoke --subject user:alice");
  assert.equal(await stateOf(home, id), "aborted");
  assert.deepEqual(home.list("outbox"), []);
});

Deno.test("a revocation names the live end of a chain of completed rollovers", async () => {
  const home = await Home.init();
  const first = await home.issue();
  await home.ok(
    `rollover abort ${(await home.ok(`rollover start ${first.credentialId}`)).rolloverId}`,
  );
  const last = await rollOver(home, await rollOver(home, first));
  const { liveSuccessorId, hint } = await home.ok(`credential revoke ${first.credentialId}`);
  assert.equal(liveSuccessorId, last.credentialId);
  assert.equal(await home.verdict(last.token), 0);
  assert.match(hint, new RegExp(`credential revoke ${last.credentialId}`));
  await home.ok(`credential revoke ${last.credentialId}`);
  assert.equal((await home.ok(`credential revoke ${first.credentialId}`)).liveSuccessorId, null);
});

Deno.test("revoke --key revokes open successors on another pepper, and names completed ones", async () => {
  const home = await Home.init();
  const [open, done, spared] = await home.issueMany(
    ["user:a", "user:a", "user:b"].map((subject) => ({ subject })),
  );
  await home.ok("key rotate");
  const last = await rollOver(home, await rollOver(home, done));
  const start = async ({ credentialId }) => {
    const started = await home.ok(`rollover start ${credentialId}`);
    return { ...started, token: home.read(started.path) };
  };
  const [next, kept] = [await start(open), await start(spared)];
  const line = `credential revoke --key ${home.firstKey}`;
  const result = await home.ok(`${line} --subject user:a`);
  assert.equal(result.revoked, 2);
  assert.deepEqual(result.revokedSuccessors, [next.credentialId]);
  assert.deepEqual(result.liveSuccessors, [last.credentialId]);
  assert.equal(result.moreSuccessors, false);
  assert.deepEqual(
    (await home.ok(`${line} --keep-successor`)).liveSuccessors.sort(),
    [last.credentialId, kept.credentialId].sort(),
  );
  for (const [name, { token }] of Object.entries({ open, next, spared })) {
    assert.equal(await home.verdict(token), 1, `${name} is revoked`);
  }
  for (const [name, { token }] of Object.entries({ last, kept })) {
    assert.equal(await home.verdict(token), 0, `${name} works`);
  }
  assert.deepEqual(home.list("outbox"), [`${kept.rolloverId}.token`]);
});

Deno.test("revoke --key names 100 successors at most, and revokes them all", async () => {
  const home = await Home.init();
  await home.issueMany(range(101).map((i) => ({ subject: `user:${i}` })));
  await home.ok("key rotate");
  await home.ok(`rollover start --key ${home.firstKey} --limit 101`);
  const result = await home.ok(`credential revoke --key ${home.firstKey}`);
  assert.equal(result.revoked, 202);
  assert.equal(result.revokedSuccessors.length, 100);
  assert.equal(result.moreSuccessors, true);
  assert.deepEqual(home.list("outbox"), []);
});

Deno.test("neither a locked nor a broken outbox holds up a revocation or an abort", async () => {
  const home = await Home.init();
  const [revoked, aborted, blocked] = await Array.fromAsync(range(3), () => rolling("", home));
  await home.sh(`rm ${blocked.started.path}; mkdir -p ${blocked.started.path}/full`);
  using outbox = Deno.openSync(home.path("outbox"));
  outbox.lockSync(true);
  for (
    const line of [
      `credential revoke ${revoked.old.credentialId}`,
      `rollover abort ${aborted.id}`,
      `credential revoke ${blocked.old.credentialId}`,
    ]
  ) assert.equal((await home.run(line, undefined, ["timeout", "20"])).code, 0, line);
  assert.deepEqual(home.list("outbox"), [`${blocked.id}.token`]);
  assert.deepEqual(await blocked.oldAndFresh(), { old: 1, fresh: 1 });
});

onEdge("the library revokes an open successor too, unless keepSuccessor is set", async () => {
  const home = await Home.init();
  using credentials = openCredentials(home.dir);
  for (const keepSuccessor of [true, undefined]) {
    const { old, oldAndFresh } = await rolling("", home);
    await credentials.revoke(old.credentialId, { keepSuccessor });
    assert.deepEqual(await oldAndFresh(), { old: 1, fresh: keepSuccessor ? 0 : 1 });
  }
});

Deno.test("abort never takes the only working token, and closes once that is revoked", async () => {
  const troubles = [
    [expire, /has expired/],
    [removeToken, /has no token/],
    [
      (home, old) => home.ok(`credential revoke ${old.credentialId} --keep-successor`),
      /is revoked/,
    ],
    [(home, old) => home.sh(`rm {keyring,backup}/${old.keyId}.pepper`), /may not work.*missing/],
  ];
  const home = await Home.init();
  for (const [trouble, reason] of troubles) {
    const old = await home.issue();
    await home.ok("key rotate");
    const { rolloverId, credentialId, path } = await home.ok(`rollover start ${old.credentialId}`);
    const [token, abort] = [home.read(path), `rollover abort ${rolloverId}`];
    await trouble(home, old);
    assert.match(await home.fails(abort, 1, "wrong_state"), reason);
    await home.ok(`rollover ack ${rolloverId}`, token);
    assert.match(await home.fails(abort, 1, "wrong_state"), /rollover complete.*credential revoke/);
    assert.equal(await home.verdict(token), 0);
    await home.ok(`credential revoke ${credentialId}`);
    assert.equal((await home.ok(abort)).state, "aborted");
  }
});

Deno.test("where neither token works, complete and abort do not point at each other", async () => {
  const { home, old, started, id, token } = await rolling();
  await home.ok(`rollover ack ${id}`, token);
  await home.sh("mv keyring aside");
  assert.doesNotMatch(await home.fails(`rollover abort ${id}`, 1, "wrong_state"), /complete/);
  await home.sh("mv aside keyring");
  for (const credential of [old, started]) await expire(home, credential);
  assert.match(await home.fails(`rollover complete ${id}`, 1, "wrong_state"), /rollover abort/);
  await home.ok(`rollover abort ${id}`);
});

testWith(["faketime"], "abort works under a wrong clock, unless that leaves a doubt", async () => {
  const same = await rolling();
  const longer = await rolling("--expires never", same.home);
  const wrong = same.home.at("+400d");
  await wrong.ok(`rollover abort ${same.id}`);
  assert.match(await wrong.fails(`rollover abort ${longer.id}`, 1, "wrong_state"), /witnessed/);
});

testWith(
  ["strace"],
  "resume publishes no revoked token, and aborts none that may be its holder's last",
  async () => {
    const home = await Home.init();
    const kill = ["strace", "-o", "/dev/null", "-e", "inject=/^rename:signal=KILL"];
    async function cutOff(line) {
      await home.run(line, undefined, kill);
      const [file] = home.list("outbox");
      const started = await home.ok(`rollover show ${file.split(".")[0]}`);
      return { ...started, token: home.read(`outbox/${file}`) };
    }
    const resume = async () => (await home.ok("rollover resume")).rollovers[0].action;

    const old = await home.issue();
    const revoked = await cutOff(`rollover start ${old.credentialId}`);
    await home.ok(`credential revoke ${revoked.credentialId}`);
    assert.equal(await resume(), "aborted");
    assert.deepEqual(home.list("outbox"), []);

    for (
      const line of [
        `rollover start ${old.credentialId}`,
        "credential issue --subject user:b --outbox",
      ]
    ) {
      const { rolloverId, token } = await cutOff(line);
      await expire(home, old);
      await home.sh("rm outbox/*");
      assert.equal(await resume(), "kept");
      assert.equal(await home.verdict(token), 0);
      await home.ok(`rollover ack ${rolloverId}`, token);
    }
  },
);

testWith(["faketime"], "a jump of the clock ends no overlap", async () => {
  const { home, id, token } = await rolling("--overlap 3d");
  await home.ok(`rollover ack ${id}`, token);
  const ahead = home.at("+30d");
  assert.deepEqual((await ahead.ok("rollover complete --due")).rollovers, []);
  assert.deepEqual(await findingsOf(ahead, "rollover_due"), []);

  // One that began after the jump is not held up by the one before it.
  const later = await rolling("--overlap 0s", ahead);
  await ahead.ok(`rollover ack ${later.id}`, later.token);
  const completed = async () =>
    (await ahead.ok("rollover complete --due --limit 1")).rollovers.map((one) => one.rolloverId);
  assert.deepEqual(await completed(), [later.id]);
  await ahead.ok("clock confirm");
  assert.deepEqual(await completed(), [id]);
});
