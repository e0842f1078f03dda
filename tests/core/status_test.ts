// The commands that `status` advises are run as they stand.
import assert from "node:assert/strict";
import { Home } from "../kit/home.ts";
import { clockAt, range, testWith } from "../kit/process.ts";
import { commandsOf, expire, findingsOf, follow, mend, rolling } from "../kit/rollover.ts";

const test = (name, fn) => testWith(["faketime"], name, fn);

async function after(home, time) {
  await home.at(time).ok("clock confirm");
  return home.at(time);
}

test("a rollover that was acknowledged with no overlap is a warning after a week", async () => {
  const { home, id, old, token } = await rolling();
  await home.ok(`rollover ack ${id}`, token);
  assert.equal((await (await after(home, "+6d")).report("status")).exit, 0);
  const later = await after(home, "+8d");
  assert.equal((await later.report("status")).exit, 1);
  assert.deepEqual(await mend(later, "rollover_unfinished"), [`rollover complete ${id}`]);
  assert.deepEqual(await home.verdictsOf({ old, fresh: token }), { old: 1, fresh: 0 });
});

test("an abort is advised only where the old token works", async () => {
  const { home, id } = await rolling();
  await expire(home, (await rolling("", home)).old);
  await home.issue("--outbox");
  await home.sh("rm outbox/*");
  const later = await after(home, "+8d");
  for (const code of ["rollover_unacknowledged", "token_gone"]) {
    assert.deepEqual((await findingsOf(later, code)).map(commandsOf), [
      [`${home.programs.admin} rollover abort ${id}`],
      [],
      [],
    ]);
  }
  await follow(later, "token_gone");
});

Deno.test("a due rollover whose new credential has ended is aborted, and holds up no other", async () => {
  const home = await Home.init();
  const all = await Array.fromAsync(range(4), () => rolling("--overlap 0s", home));
  for (const { id, token } of all) await home.ok(`rollover ack ${id}`, token);
  await home.ok(`credential revoke ${all[0].started.credentialId}`);
  assert.deepEqual(await follow(home, "rollover_due"), [`rollover complete ${all[1].id}`]);
  assert.deepEqual(await mend(home, "rollover_dead"), [`rollover abort ${all[0].id}`]);
  assert.deepEqual(await mend(home, "rollover_due"), ["rollover complete --due"]);
  const verdicts = ({ old, token }) => home.verdictsOf({ old, fresh: token });
  assert.deepEqual(await verdicts(all[0]), { old: 0, fresh: 1 });
  assert.deepEqual(await verdicts(all[3]), { old: 1, fresh: 0 });
});

Deno.test("each expiring credential is named with a command that renews it", async () => {
  const home = await Home.init();
  const { credentialId, token } = await home.issue("--expires 3d");
  await home.issue("--subject user:off --expires 3d");
  await home.ok("identity disable user:off");
  assert.deepEqual(await mend(home, "credentials_expiring"), [
    `rollover start ${credentialId} --expires 365d`,
  ]);
  assert.equal(await home.verdict(token), 0);

  await home.issue("--expires 3d --outbox");
  assert.deepEqual((await findingsOf(home, "credentials_expiring")).map(commandsOf), [[]]);
  await home.issueMany(range(12).map((i) => ({ subject: `user:${i}`, expires: "3d" })));
  const findings = await findingsOf(home, "credentials_expiring");
  assert.equal(findings.length, 10);
  assert.equal(/more like it/.test(findings[9].message), true);
});

Deno.test("the advice for a stray token, an altered pepper and a linked backup mends each", async () => {
  const home = await Home.init();
  const { token } = await home.issue();
  const file = `${home.firstKey}.pepper`;
  const troubles = [
    ["umask 077; mkdir outbox; echo x > outbox/stray.token", "token_unknown"],
    [`echo >> keyring/${file}`, "key_unavailable"],
    [`echo >> backup/${file}`, "key_unavailable"],
    [`ln -f keyring/${file} backup/`, "unsafe_file"],
  ];
  for (const [trouble, code] of troubles) {
    await home.sh(trouble);
    await mend(home, code);
    assert.equal((await home.report("status")).exit, 0);
    assert.equal(await home.verdict(token), 0);
  }
});

Deno.test("with every pepper lost, the advice leads step by step to a sound home", async () => {
  const { home, old } = await rolling();
  await home.ok("key stage");
  await home.sh("rm -r keyring backup");
  await follow(home, "key_lost");
  assert.deepEqual(await follow(home, "key_lost"), [
    "key rotate",
    `rollover start --key ${home.firstKey}`,
  ]);
  const [{ rolloverId, predecessorId, path }] = (await home.ok("rollover list")).rollovers;
  const token = home.read(path);
  await home.ok(`rollover ack ${rolloverId}`, token);
  await home.ok(`rollover complete ${rolloverId}`);
  assert.deepEqual(await follow(home, "key_lost"), [`discard ${home.firstKey} --lost`]);
  await mend(home, "key_lost");
  assert.equal(predecessorId, old.credentialId);
  assert.equal(await home.verdict(token), 0);
  assert.equal((await home.report("status")).exit, 0);
});

test("for a full keyring, status names a pepper that can be destroyed, or else drains one", async () => {
  const past = await Home.init({ env: clockAt("-40d") });
  const { token } = await past.issue();
  const { keyId } = await past.ok("key rotate");
  for (const _ of range(6)) await past.ok("key rotate");
  assert.deepEqual(await follow(past, "keyring_full"), [`rollover start --key ${past.firstKey}`]);
  const home = await after(past);
  assert.deepEqual(await mend(home, "keyring_full"), [`key ${keyId}`]);
  assert.equal(await home.verdict(token), 0);
});
