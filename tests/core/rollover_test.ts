import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { Home } from "../kit/home.ts";
import { rolling } from "../kit/rollover.ts";
import { range, sleep, testWith } from "../kit/process.ts";

Deno.test("a first credential arrives in a private file, and no token is printed", async () => {
  const home = await Home.init();
  const line = "credential issue --subject user:owner --outbox --mutation owner";
  const delivered = await home.ok(line);
  const token = home.read(delivered.path);
  assert.match(token, /^pmill_\w+$/);
  assert.doesNotMatch(JSON.stringify(delivered) + (await home.run(line)).stdout, /pmill_/);
  assert.equal(await home.sh(`stat -c %a outbox ${delivered.path}`), "700\n600\n");
  assert.equal(
    delivered.digest,
    createHash("sha256").update(`peppermill.delivery.v1\0${token}`).digest("hex"),
  );
  assert.deepEqual(await home.ok(line), { ...delivered, status: "existing" });

  assert.equal(
    (await home.ok(`rollover ack ${delivered.rolloverId}`, `${token}\r\n`)).state,
    "completed",
  );
  assert.equal((await home.ok(line)).path, null);
  assert.deepEqual(home.list("outbox"), []);
  assert.equal(await home.verdict(token), 0);
});

Deno.test("the old token works until the new one is acknowledged and the rollover completed", async () => {
  const { home, old, started, token, id, oldAndFresh } = await rolling();
  assert.notEqual(started.credentialId, old.credentialId);
  const [was, is] = await Promise.all(
    [old, started].map(({ credentialId }) => home.ok(`credential show ${credentialId}`)),
  );
  for (const field of ["subject", "scopes", "name", "rate", "expiresAt"]) {
    assert.deepEqual(is[field], was[field]);
  }

  assert.match(await home.fails(`rollover complete ${id}`, 1, "wrong_state"), /not acknowledged/);
  await home.fails(`rollover ack ${id}`, 1, "proof_mismatch", old.token);
  await home.fails(`rollover ack ${id} --digest ${"0".repeat(64)}`, 1, "proof_mismatch");
  assert.deepEqual(await oldAndFresh(), { old: 0, fresh: 0 });
  assert.equal(home.list("outbox").length, 1);

  assert.equal(
    (await home.ok(`rollover ack ${id} --digest ${started.digest.toUpperCase()}`)).status,
    "created",
  );
  assert.equal((await home.ok(`rollover ack ${id}`, token)).status, "existing");
  assert.deepEqual(await oldAndFresh(), { old: 0, fresh: 0 });
  assert.deepEqual(home.list("outbox"), []);

  const { mutationId } = await home.ok(`rollover complete ${id}`);
  assert.equal((await home.ok(`rollover complete ${id}`)).status, "existing");
  assert.deepEqual(await oldAndFresh(), { old: 1, fresh: 0 });
  const events = (await home.lines("audit list --all")).filter((event) =>
    event.mutationId === mutationId
  );
  assert.deepEqual(events.map(({ action }) => action), ["credential.revoke", "rollover.complete"]);
  await home.fails(`rollover abort ${id}`, 1, "wrong_state");
  assert.deepEqual((await home.ok("rollover list")).rollovers, []);
});

Deno.test("a credential has one open rollover, and a replay makes no new secret", async () => {
  const { home, old, started, token } = await rolling("--mutation m");
  assert.deepEqual(await home.ok(`rollover start ${old.credentialId} --mutation m`), {
    ...started,
    status: "existing",
  });
  await home.fails(
    `rollover start ${old.credentialId} --mutation m --overlap 1d`,
    3,
    "mutation_conflict",
  );
  for (const line of ["rollover start", "credential rotate"]) {
    for (const { credentialId } of [old, started]) {
      await home.fails(`${line} ${credentialId}`, 3, "conflict");
    }
  }
  assert.equal(home.read(started.path), token);
  assert.equal(home.list("outbox").length, 1);
});

Deno.test("abort revokes the new credential, unless that would leave the holder none", async () => {
  const first = await rolling();
  await first.home.ok(`rollover abort ${first.id}`);
  assert.deepEqual(await first.oldAndFresh(), { old: 0, fresh: 1 });
  assert.deepEqual(first.home.list("outbox"), []);
  await first.home.fails(`rollover ack ${first.id}`, 1, "wrong_state", first.token);
  await first.home.ok(`rollover start ${first.old.credentialId}`);

  const { home, old, id, token, oldAndFresh } = await rolling();
  await home.ok(`rollover ack ${id}`, token);
  assert.equal(
    (await home.ok(`credential revoke ${old.credentialId} --keep-successor`)).openRolloverId,
    id,
  );
  await home.fails(`rollover abort ${id}`, 1, "wrong_state");
  await home.ok(`rollover complete ${id}`);
  assert.deepEqual(await oldAndFresh(), { old: 1, fresh: 0 });
});

Deno.test("the old credential stays if the new one is revoked or its pepper is missing", async () => {
  const home = await Home.init();
  const old = await home.issue();
  const { keyId } = await home.ok("key rotate");
  const { rolloverId, credentialId, digest } = await home.ok(`rollover start ${old.credentialId}`);
  await home.ok(`rollover ack ${rolloverId} --digest ${digest}`);
  await home.sh(`rm keyring/${keyId}.pepper`);
  await home.fails(`rollover complete ${rolloverId}`, 4, "key_unavailable");
  await home.ok("key restore");
  await home.ok(`credential revoke ${credentialId}`);
  assert.match(await home.fails(`rollover complete ${rolloverId}`, 1, "wrong_state"), /abort/);
  assert.equal(await home.verdict(old.token), 0);
});

Deno.test("an overlap ends by `complete --due`, never by the gate, and never unacknowledged", async () => {
  const stuck = await rolling("--overlap 1s");
  const { home } = stuck;
  const [due, silent, patient, manual] = [
    await rolling("--overlap 1s", home),
    await rolling("--overlap 1s", home),
    await rolling("--overlap 1d", home),
    await rolling("", home),
  ];
  for (const { id, token } of [stuck, due, patient, manual]) {
    await home.ok(`rollover ack ${id}`, token);
  }
  await home.ok(`credential revoke ${stuck.started.credentialId}`);
  await sleep(1100);
  await using gate = await home.gate();
  assert.equal(await gate.status(due.old.token), 200);

  // The first one that is due can never be completed, and must not use up the page.
  const { exit, rollovers, failed } = await home.report("rollover complete --due --limit 1");
  assert.equal(exit, 1);
  assert.deepEqual(rollovers.map((r) => r.rolloverId), [
    due.id,
  ]);
  assert.deepEqual(failed.map((f) => f.id), [stuck.id]);
  for (const [name, { old }] of Object.entries({ stuck, due, silent, patient, manual })) {
    assert.equal(await gate.status(old.token), name === "due" ? 401 : 200, name);
  }
});

Deno.test("a retired pepper is drained a page at a time", async () => {
  const home = await Home.init();
  const issued = await home.issueMany(range(6).map((i) => ({ subject: `user:${i}` })));
  await home.ok(`credential revoke ${issued[0].credentialId}`);
  const drain = `rollover start --key ${home.firstKey} --limit 3`;
  assert.match(await home.fails(drain, 1, "wrong_state"), /key rotate/);
  const { keyId } = await home.ok("key rotate");

  const first = await home.ok(`${drain} --mutation page`);
  const replay = await home.ok(`${drain} --mutation page`);
  assert.deepEqual(
    replay.rollovers,
    first.rollovers.map((one) => ({ ...one, status: "existing" })),
  );
  const second = await home.ok(drain);
  assert.equal(first.more, true);
  assert.equal(second.more, false);
  assert.deepEqual((await home.ok(drain)).rollovers, []);
  const all = [...first.rollovers, ...second.rollovers];
  assert.deepEqual(
    all.map(({ predecessorId }) => predecessorId).sort(),
    issued.slice(1).map(({ credentialId }) => credentialId).sort(),
  );
  assert.ok(all.every((one) => one.keyId === keyId));

  const counts = async () => {
    const { credentials, openHandovers, history } = await home.ok(
      `key references ${home.firstKey}`,
    );
    return { credentials, openHandovers, history };
  };
  assert.deepEqual(await counts(), { credentials: 5, openHandovers: 5, history: 7 });
  for (const { rolloverId, digest } of all) {
    await home.ok(`rollover ack ${rolloverId} --digest ${digest}`);
    await home.ok(`rollover complete ${rolloverId}`);
  }
  assert.deepEqual(await counts(), { credentials: 0, openHandovers: 0, history: 12 });
});

Deno.test("resume deletes leftover plaintext, and stops at a token that the database does not know", async () => {
  const { home, id, token, started } = await rolling();
  const waiting = await rolling("", home);
  await home.ok(`rollover ack ${id}`, token);
  await home.sh(
    `umask 077; echo x | tee ${started.path} outbox/orphan.pending outbox/foreign.token`,
  );
  const { exit, rollovers, failed } = await home.report("rollover resume");
  assert.equal(exit, 3);
  assert.deepEqual(rollovers.map(({ action }) => action), [
    "cleaned",
    "cleaned",
  ]);
  assert.deepEqual(failed.map(({ id }) => id), ["foreign"]);
  assert.deepEqual(home.list("outbox"), [`${waiting.id}.token`, "foreign.token"]);
});

testWith(
  ["strace"],
  "after a crash before publishing, resume publishes, or aborts if the token is lost",
  async () => {
    const cases = [
      { damage: "true", action: "published", files: 1 },
      { damage: "rm outbox/*", action: "aborted", files: 0 },
      { damage: "echo x | tee outbox/*", action: "aborted", files: 0 },
    ];
    for (const { damage, action, files } of cases) {
      const home = await Home.init();
      const old = await home.issue();
      await home.run(`rollover start ${old.credentialId}`, undefined, [
        "strace",
        "-o",
        "/dev/null",
        "-e",
        "inject=/^rename:signal=KILL",
      ]);
      await home.sh(damage);
      assert.ok(
        (await home.report("status")).findings.some(({ code }) => code === "handover_interrupted"),
      );
      assert.deepEqual((await home.ok("rollover resume")).rollovers.map((one) => one.action), [
        action,
      ]);
      assert.equal(home.list("outbox").length, files);
      assert.equal(await home.verdict(old.token), 0);
      for (const file of home.list("outbox")) {
        assert.equal(
          await home.verdict(home.read(`outbox/${file}`)),
          0,
        );
      }
      assert.equal((await home.lines("credential list --all --state active")).length, 1 + files);
    }
  },
);

testWith(["faketime"], "compacted acknowledgements still answer replays", async () => {
  const { home: past, old, id, token, started } = await rolling(
    "--mutation s",
    await Home.init({ env: new Home().at("-10d").env }),
  );
  await past.ok(`rollover ack ${id} --mutation a`, token);
  await past.ok(`rollover complete ${id}`);
  const open = await rolling("", past);
  const home = past.at();
  await home.fails("gc acknowledgements --keep 6d", 2, "invalid_input");
  assert.equal((await home.ok("gc acknowledgements --keep 11d")).compacted, 0);
  assert.equal((await home.ok("gc acknowledgements")).compacted, 0);
  await home.ok("clock confirm");
  assert.equal((await home.ok("gc acknowledgements")).compacted, 1);
  assert.equal((await home.ok("gc acknowledgements")).compacted, 0);
  assert.equal(await home.value("SELECT DISTINCT handover_id FROM handover_steps"), open.id);
  const replays = [
    `ack ${id} --mutation a`,
    `ack ${id} --digest ${started.digest}`,
    `complete ${id}`,
    `start ${old.credentialId} --mutation s`,
  ];
  for (const line of replays) {
    assert.equal((await home.ok(`rollover ${line}`, token)).status, "existing");
  }
  await home.fails(`rollover ack ${id}`, 1, "proof_mismatch", old.token);
});

Deno.test("a stage that cannot be cleaned up does not starve the others", async () => {
  const home = await Home.init();
  await home.sh(
    "mkdir -pm 700 outbox outbox/AAAAAAAAAAAAAAAA.pending/full; (umask 077; touch outbox/BBBBBBBBBBBBBBBB.pending)",
  );
  const { failed } = await home.report("rollover resume --limit 1");
  assert.equal(failed.length, 1);
  assert.deepEqual(home.list("outbox"), ["AAAAAAAAAAAAAAAA.pending"]);
});
