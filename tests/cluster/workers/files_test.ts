import assert from "node:assert/strict";
import { readyCluster, withPostgres } from "../../kit/cluster.ts";
import { FILE, observe, openSession, stagesOf, striking, withWorker } from "../../kit/workers.ts";
import { Home } from "../../kit/home.ts";
import { jsonLines, range, until } from "../../kit/process.ts";

const test = withPostgres();
const states = (page) => page.map(({ state }) => state);

test("a rotation revokes the old token only after the new one is observed and the overlap has passed", async (server) => {
  const home = await withWorker(server);
  await using gate = await home.gate();
  const old = home.read(FILE);
  assert.match(old, /^pmill_\w{66}$/);
  assert.equal(home.first.state, "published");
  assert.equal(home.first.generation, 1);
  assert.deepEqual(stagesOf(home), []);
  assert.equal(await observe(gate, old), true, "the first session is the observation");
  assert.equal(await observe(gate, old), false, "the second is not");
  assert.equal((await home.ok("deliver status worker:a")).state, "completed");

  const line = "deliver rotate worker:a --overlap 2s --mutation m";
  const rotated = await home.ok(line);
  const fresh = home.read(FILE);
  assert.deepEqual(await home.ok(line), { ...rotated, status: "existing" });
  assert.equal(rotated.predecessorId, home.first.credentialId);
  assert.equal(home.read(FILE), fresh);
  await home.fails("deliver rotate worker:a", 3, "conflict");

  // As with a subPath mount, the Worker goes on with the old token. Verifying is no observation.
  await observe(gate, old);
  assert.equal(await gate.status(fresh, "?scope=read"), 200);
  const page = await home.ok("deliver recover");
  assert.deepEqual(page.deliveries, []);
  assert.equal(page.waiting[0].waitsFor, "observation");
  assert.deepEqual((await home.ok("deliver status")).deliveries, page.waiting);

  assert.ok(await observe(gate, fresh));
  assert.equal((await home.ok("deliver recover")).waiting[0].waitsFor, "overlap");
  assert.equal(await gate.status(old), 200);
  await until(async () => (await home.ok("deliver recover")).deliveries[0]?.state === "completed");
  assert.equal(await gate.status(old), 401);
  assert.equal(await gate.status(fresh), 200);
  assert.deepEqual(stagesOf(home), []);

  const events = await home.lines("audit list --all --subject worker:a");
  assert.deepEqual(events.slice(4).map(({ action }) => action), [
    ...["credential.issue", "rollover.start", "rollover.publish", "rollover.observe"],
    ...["credential.revoke", "rollover.complete"],
  ]);
  assert.equal(events.at(-1).mutationId, events.at(-2).mutationId);
  const seen = JSON.stringify([home.first, rotated, page]) + await home.dump() + gate.stderr;
  for (const token of [old, fresh]) assert.ok(!seen.includes(token.slice(23, 60)));
});

test("only a Worker's valid token opens a session, and the observation is in its transaction", async (server) => {
  const home = await withWorker(server);
  await using gate = await home.gate();
  const token = home.read(FILE);
  assert.equal((await openSession(gate, (await home.issue()).token)).status, 403);
  assert.equal((await openSession(gate, token.slice(1))).status, 401);
  assert.equal((await gate.get("/session")).status, 405);

  await home.sql("CREATE TRIGGER broken BEFORE INSERT ON audit EXECUTE FUNCTION refuse()");
  assert.equal((await openSession(gate, token)).status, 503);
  await home.sql("DROP TRIGGER broken ON audit");
  const counts = async () => ({
    sessions: await home.sql("SELECT count(*) FROM worker_sessions"),
    steps: await home.sql("SELECT count(*) FROM handover_steps"),
  });
  assert.deepEqual(await counts(), { sessions: "0", steps: "2" });
  const observations = await Promise.all(range(8).map(() => observe(gate, token)));
  assert.equal(observations.filter(Boolean).length, 1);
  assert.deepEqual(await counts(), { sessions: "1", steps: "4" });
});

test(
  "a delivery that is never observed is aborted with the old token back in its place",
  async (server) => {
    const home = await withWorker(server);
    await using gate = await home.gate();
    const old = home.read(FILE);
    await observe(gate, old);
    const { deliveryId } = await home.ok("deliver rotate worker:a --overlap 0s");
    const fresh = home.read(FILE);

    // Killed before it has put the old token back: the new one still works, and opens no session.
    await home.run(
      `deliver abort ${deliveryId}`,
      undefined,
      striking("/^rename", "signal=KILL", home.path("workers/a/.token.incoming")),
    );
    assert.equal(home.read(FILE), fresh);
    assert.equal(await gate.status(fresh), 200);
    assert.equal((await openSession(gate, fresh)).status, 409);
    assert.deepEqual(states((await home.ok("deliver recover")).deliveries), ["aborted"]);
    assert.equal(home.read(FILE), old);
    assert.deepEqual(home.list("workers/a"), ["token"]);
    assert.deepEqual(stagesOf(home), []);
    assert.equal(await gate.status(old), 200);
    assert.equal(await gate.status(fresh), 401);
    assert.equal((await home.ok(`deliver abort ${deliveryId}`)).status, "existing");

    const next = await home.ok("deliver rotate worker:a");
    assert.equal(next.predecessorId, home.first.credentialId);
    await home.sh("mkdir aside; mv stages/*.stage aside");
    assert.match(
      await home.fails(`deliver abort ${next.deliveryId}`, 1, "wrong_state"),
      /no old one to put back/,
    );
    await observe(gate, home.read(FILE));
    assert.match(
      await home.fails(`deliver abort ${next.deliveryId}`, 1, "wrong_state"),
      /already uses/,
    );
  },
  ["strace"],
);

test("a slow old delivery never overwrites a newer one", async (server) => {
  const home = await withWorker(server);
  await using gate = await home.gate();
  await observe(gate, home.read(FILE));
  const old = home.read(FILE);
  for (const newer of [false, true]) {
    // It stops as it takes the lock to write the target, having seen it, staged and committed.
    const [strace, ...options] = striking("flock", "error=EAGAIN:signal=STOP:when=3", "stages");
    const slow = home.run("deliver rotate worker:a --overlap 0s", undefined, [
      "sh",
      "-c",
      'echo $$ > pid; exec "$@"',
      "sh",
      strace,
      "-D",
      ...options,
    ]);
    const { deliveryId } = await until(async () => (await home.ok("deliver status")).deliveries[0]);
    assert.equal(home.read(FILE), old);
    await home.ok(`deliver abort ${deliveryId}`);
    if (newer) await home.ok("deliver rotate worker:a");
    const expected = home.read(FILE);
    Deno.kill(+home.read("pid"), "SIGCONT");
    assert.match((await slow).stderr, /later generation/);
    assert.equal(home.read(FILE), expected);
    assert.equal(await gate.status(expected), 200);
  }
}, ["strace"]);

test("of 8 rotations at once one wins, and the others leave nothing behind", async (server) => {
  const home = await withWorker(server);
  await using gate = await home.gate();
  await observe(gate, home.read(FILE));
  const runs = await Promise.all(range(8).map(() => home.run("deliver rotate worker:a --json")));
  const winners = runs.flatMap(({ stdout }) => jsonLines(stdout)).filter(({ status }) =>
    status === "created"
  );
  for (const { code, stderr } of runs) assert.ok(code === 0 || code === 3, stderr);
  assert.deepEqual(stagesOf(home), winners.map(({ deliveryId }) => `${deliveryId}.stage`));
  assert.equal(
    (await home.ok("credential verify", home.read(FILE))).credentialId,
    winners[0].credentialId,
  );
  assert.equal((await home.lines("credential list --all")).length, 2);
});

test(
  "root delivers for another user under umask 077, with owner and mode set before the rename",
  async (server) => {
    const home = await readyCluster(server);
    const trace = await home.sh(`mkdir -p workers/a; umask 077
    strace -o trace -e trace=fchown,fchmod,rename,renameat,renameat2,fsync -y \\
      peppermill-deliver issue worker:a --file ${FILE} --owner 1001:2000 --mode 640 >/dev/null 2>&1
    grep workers/a trace`);
    assert.match(
      trace,
      /fchown.*\n.*fchmod.*\nfsync.*incoming.*\nrename.*\nfsync\(\d+<[^>]*workers\/a>/,
    );
    assert.equal(await home.sh(`stat -c '%u:%g %a' ${FILE}`), "1001:2000 640\n");
    for (const mode of ["416", "644", "rw"]) {
      assert.match(
        await home.fails(
          `deliver issue worker:b --file workers/b --mode ${mode}`,
          2,
          "invalid_input",
        ),
        /octal string/,
      );
    }
  },
  ["root", "strace"],
);

test(
  "a file that is mounted on its own is named, and one failing delivery does not stop the page",
  async (server) => {
    const home = await withWorker(server);
    await using gate = await home.gate();
    const old = home.read(FILE);
    await observe(gate, old);
    await home.ok("deliver issue worker:b --file workers/b");
    await observe(gate, home.read("workers/b"));
    await home.sh(`cp ${FILE} mounted; mount --bind mounted ${FILE}`);
    try {
      assert.match(
        await home.fails("deliver rotate worker:a", 4, "target_unavailable"),
        /Mount its folder/,
      );
      assert.equal(home.read(FILE), old);
      assert.equal(await gate.status(old), 200);
      assert.deepEqual(home.list("workers/a"), ["token"]);
      await home.ok("deliver rotate worker:b --overlap 0s");
      await observe(gate, home.read("workers/b"));
      const { exit, deliveries, failed } = await home.report("deliver recover --limit 1");
      assert.equal(exit, 4);
      assert.deepEqual(states(deliveries), ["completed"]);
      assert.equal(failed[0].code, "target_unavailable");
    } finally {
      await home.sh(`umount ${FILE}`);
    }
    assert.deepEqual(states((await home.ok("deliver recover")).deliveries), ["published"]);
    assert.ok(await observe(gate, home.read(FILE)));
  },
  ["mounts"],
);

test("nothing but an empty target, the predecessor or an ended token is replaced, and no link is followed", async (server) => {
  const home = await withWorker(server);
  await using gate = await home.gate();
  await observe(gate, home.read(FILE));
  await home.sh(
    `echo precious > workers/other; ln -s ../keyring workers/out; ln -s other workers/link; cp ${FILE} workers/copy`,
  );
  const before = await home.fingerprint();
  const refused = [
    ["worker:b --file workers/other", 3, "conflict"],
    ["worker:b --file workers/copy", 3, "conflict"],
    [`worker:b --file ./workers/a/../a/token`, 3, "conflict"],
    ["worker:a --file workers/second", 3, "conflict"],
    ["worker:b --file workers/link", 4, "unsafe_file"],
    ["worker:b --file workers/a", 4, "unsafe_file"],
    ["worker:b --file workers/out/token", 4, "sandbox_refused"],
    ["worker:b --file stages/token", 4, "sandbox_refused"],
    ["worker:b --file elsewhere", 4, "sandbox_refused"],
    ["worker:b --file workers/absent/token", 4, "target_unavailable"],
    ["worker:b --secret a/b", 4, "sandbox_refused"],
    ["user:b --file workers/b", 2, "invalid_input"],
    ["worker:b", 2, "invalid_input"],
  ];
  for (const [rest, status, code] of refused) {
    await home.fails(`deliver issue ${rest}`, status, code);
  }
  assert.equal(await home.fingerprint(), before);

  // A lost file is delivered anew, and a revoked Worker's target can be used again.
  await home.sh(`rm ${FILE}`);
  await home.ok("deliver rotate worker:a --overlap 0s");
  await observe(gate, home.read(FILE));
  await home.ok("deliver recover");
  await home.ok("credential revoke --subject worker:a");
  await home.fails("deliver rotate worker:a", 1, "not_found");
  assert.equal((await home.ok(`deliver issue worker:b --file ${FILE}`)).generation, 3);
  assert.equal(await observe(gate, home.read(FILE)), true);
  assert.deepEqual(stagesOf(home), []);
});

test("a pepper is drained of Workers by their own transport, and no other touches their deliveries", async (server) => {
  const home = await withWorker(server);
  await using gate = await home.gate();
  await home.ok("deliver issue worker:b --file workers/b");
  const files = [FILE, "workers/b"];
  const observeAll = () => Promise.all(files.map((file) => observe(gate, home.read(file))));
  await observeAll();
  const { keyId } = await home.ok("key rotate");
  assert.deepEqual((await home.ok(`rollover start --key ${home.firstKey}`)).rollovers, []);
  const drain = () => home.ok(`deliver rotate --key ${home.firstKey} --limit 1 --overlap 0s`);
  const pages = [await drain(), await drain(), await drain()];
  assert.deepEqual(pages.map(({ deliveries, more }) => ({ keyId: deliveries[0]?.keyId, more })), [
    { keyId, more: true },
    { keyId, more: false },
    { keyId: undefined, more: false },
  ]);
  await observeAll();

  const { deliveryId, credentialId } = pages[0].deliveries[0];
  for (const verb of ["abort", "complete"]) {
    await home.fails(`rollover ${verb} ${deliveryId}`, 1, "wrong_state");
  }
  assert.deepEqual((await home.ok("rollover complete --due")).rollovers, []);
  const elsewhere = Object.assign(home.at(), { dir: new Home().dir });
  await elsewhere.sh(`cp -a ${home.dir}/{config,keyring} .`);
  assert.deepEqual((await elsewhere.ok("deliver recover")).deliveries, []);
  assert.match(
    await elsewhere.fails(`deliver abort ${deliveryId}`, 1, "wrong_state"),
    new RegExp(`revoke ${credentialId}`),
  );

  assert.deepEqual(states((await home.ok("deliver recover")).deliveries), [
    "completed",
    "completed",
  ]);
  const { credentials, openHandovers } = await home.ok(`key references ${home.firstKey}`);
  assert.equal(credentials, 0);
  assert.equal(openHandovers, 0);

  // When its machine is gone for good, a delivery can still be closed.
  const lost = await home.ok("deliver rotate worker:a");
  await elsewhere.ok(`credential revoke ${lost.credentialId}`);
  assert.equal((await elsewhere.ok(`deliver abort ${lost.deliveryId}`)).state, "aborted");
});
