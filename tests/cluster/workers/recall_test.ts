// Whatever has ended in the meantime, recovery leaves a Worker's target with the token that works.
import assert from "node:assert/strict";
import { FILE, observe, stagesOf, striking } from "../../kit/workers.ts";
import { until } from "../../kit/process.ts";
import { expire, mend, removeToken, withUsedWorker } from "../../kit/rollover.ts";

const withWorker = withUsedWorker();
const test = (name, fn) => withWorker(name, fn, ["strace"]);

const ROTATE = "deliver rotate worker:a --overlap 0s";
const latest = (home) => home.ok("deliver status worker:a");
const recovered = async (home) => (await home.ok("deliver recover")).deliveries[0].state;

const strikingTheFile = (home, fault) =>
  striking("/^rename", fault, home.path("workers/a/.token.incoming"));

/** Kills the command just before it replaces the Worker's file. */
const cutOff = (home, line) => home.run(line, undefined, strikingTheFile(home, "signal=KILL"));

/** Runs `meanwhile` while the command stands still, just after it has replaced the Worker's file. */
async function interrupt(home, line, meanwhile) {
  const before = home.read(FILE);
  const [strace, ...options] = strikingTheFile(home, "signal=STOP:when=1");
  const wrapper = ["sh", "-c", 'echo $$ > pid; exec "$@"', "sh", strace, "-D", ...options];
  const running = home.run(line, undefined, wrapper);
  await until(() => home.read(FILE) !== before);
  await meanwhile();
  Deno.kill(+home.read("pid"), "SIGCONT");
  return running;
}

/** A rotation that is published, and whose abort was cut off before the old token was back. */
async function recalled(home) {
  const delivery = await home.ok(ROTATE);
  await cutOff(home, `deliver abort ${delivery.deliveryId}`);
  assert.equal((await latest(home)).state, "recalled");
  return { ...delivery, token: home.read(FILE) };
}

test(
  "neither recover nor a second run publishes a token that was revoked after its commit",
  async (home, gate, old) => {
    // A second name keeps the file's inode from being used again, so any replacement shows.
    await home.sh(`ln ${FILE} same`);
    for (const finish of [() => recovered(home), () => home.fails(ROTATE, 1, "wrong_state")]) {
      await cutOff(home, ROTATE);
      await home.ok(`credential revoke ${(await latest(home)).credentialId}`);
      await finish();
      await home.sh(`test ${FILE} -ef same`);
      assert.equal((await latest(home)).state, "aborted");
      assert.deepEqual(stagesOf(home), []);
    }
    assert.equal(await gate.status(old), 200);
  },
);

test("a token that is revoked while it is being published is taken back", async (home, _, old) => {
  const { code } = await interrupt(home, ROTATE, async () => {
    await home.ok(`credential revoke ${(await latest(home)).credentialId}`);
  });
  assert.equal(code, 1);
  assert.equal((await latest(home)).state, "aborted");
  assert.equal(home.read(FILE), old);
});

test(
  "revoking a Worker's old credential revokes the new one, and recover closes the delivery",
  async (home, gate) => {
    const { deliveryId, credentialId } = await home.ok("deliver rotate worker:a");
    const fresh = home.read(FILE);
    const revoked = await home.ok(`credential revoke ${home.first.credentialId}`);
    assert.equal(revoked.revokedSuccessorId, credentialId);
    assert.equal(revoked.openRolloverId, deliveryId);
    assert.equal(await gate.status(fresh), 401);
    assert.deepEqual(await mend(home, "delivery_waiting"), ["peppermill-deliver recover"]);
    assert.equal((await latest(home)).state, "aborted");
    assert.equal(home.read(FILE), fresh);
    assert.deepEqual(stagesOf(home), []);
    await home.ok(`deliver issue worker:a --file ${FILE}`);
  },
);

test("recover puts the old token back when an observed one is revoked", async (home, gate, old) => {
  const line = "deliver rotate worker:a --mutation m";
  const { credentialId } = await home.ok(line);
  await observe(gate, home.read(FILE));
  await home.ok(line);
  await home.ok(`credential revoke ${credentialId}`);
  assert.equal(await recovered(home), "aborted");
  assert.equal(home.read(FILE), old);
});

test(
  "a recall whose old credential has ended is completed, and the new token stays",
  async (home, gate) => {
    const revoke = (home, old) => home.ok(`credential revoke ${old.credentialId} --keep-successor`);
    for (const end of [revoke, expire, removeToken]) {
      const { predecessorId, token } = await recalled(home);
      await end(home, { credentialId: predecessorId });
      assert.equal(await recovered(home), "completed");
      assert.equal(home.read(FILE), token);
      await observe(gate, token);
    }
    assert.deepEqual(stagesOf(home), []);
  },
);

test(
  "an old token that is revoked while it is being put back gives way to the new one",
  async (home, gate) => {
    const { deliveryId } = await home.ok(ROTATE);
    const fresh = home.read(FILE);
    const { code } = await interrupt(
      home,
      `deliver abort ${deliveryId}`,
      () => home.ok(`credential revoke ${home.first.credentialId} --keep-successor`),
    );
    assert.equal(code, 1);
    assert.equal((await latest(home)).state, "completed");
    assert.equal(home.read(FILE), fresh);
    assert.equal(await gate.status(fresh), 200);
  },
);

test("a recall decides nothing while the old pepper cannot be read", async (home, gate, old) => {
  await home.ok("key rotate");
  const { token } = await recalled(home);
  await home.sh(`rm keyring/${home.firstKey}.pepper`);
  const { exit, failed } = await home.report("deliver recover");
  assert.equal(exit, 4);
  assert.equal(failed[0].code, "key_unavailable");
  assert.equal(home.read(FILE), token);
  assert.equal(await gate.status(token), 200);
  await home.ok("key restore");
  assert.equal(await recovered(home), "aborted");
  assert.equal(home.read(FILE), old);

  // If the pepper is gone for good, the delivery can still be given up, and the Worker rotated.
  const { deliveryId, credentialId } = await recalled(home);
  await home.sh(`rm {keyring,backup}/${home.firstKey}.pepper`);
  await home.ok(`credential revoke ${credentialId}`);
  assert.equal((await home.ok(`deliver abort ${deliveryId}`)).state, "aborted");
  await home.ok(ROTATE);
  await observe(gate, home.read(FILE));
});

test(
  "a dead token that a target held in the place of the old one is never put back",
  async (home, gate) => {
    const dead = await home.issue();
    await home.ok(`credential revoke ${dead.credentialId}`);
    Deno.writeTextFileSync(home.path(FILE), dead.token);
    const { deliveryId, credentialId } = await home.ok(ROTATE);
    const fresh = home.read(FILE);
    assert.match(await home.fails(`deliver abort ${deliveryId}`, 1, "wrong_state"), /no old one/);
    assert.equal(await gate.status(fresh), 200);
    await home.ok(`credential revoke ${credentialId}`);
    assert.equal(await recovered(home), "aborted");
    assert.equal(home.read(FILE), fresh);
  },
);
