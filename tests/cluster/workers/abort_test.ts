import assert from "node:assert/strict";
import { FILE, observe, striking } from "../../kit/workers.ts";
import { until } from "../../kit/process.ts";
import { withUsedWorker } from "../../kit/rollover.ts";

const test = withUsedWorker();

test(
  "a Worker that took the new token without a session has the overlap to go back",
  async (home, gate, old) => {
    const { deliveryId } = await home.ok("deliver rotate worker:a --overlap 3s");
    const fresh = home.read(FILE);
    const { state, dueAt } = await home.ok(`deliver abort ${deliveryId}`);
    assert.equal(state, "recalled");
    assert.equal(home.read(FILE), old);
    assert.equal(await gate.status(fresh), 200);
    await until(async () => (await home.ok("deliver recover")).deliveries[0].state === "aborted");
    assert.ok(Date.now() >= Date.parse(dueAt));
    assert.equal(await gate.status(old), 200);
    assert.equal(await gate.status(fresh), 401);
  },
);

test("an abort never puts back a token that has ended", async (home, gate) => {
  const { deliveryId } = await home.ok("deliver rotate worker:a");
  await home.ok(`credential revoke ${home.first.credentialId} --keep-successor`);
  assert.match(await home.fails(`deliver abort ${deliveryId}`, 1, "wrong_state"), /is revoked/);
  assert.equal(await gate.status(home.read(FILE)), 200);
});

test(
  "a delivery whose new credential was revoked names its abort, which brings the old token back",
  async (home, gate, old) => {
    for (const observed of [false, true]) {
      const { deliveryId, credentialId } = await home.ok("deliver rotate worker:a --overlap 0s");
      if (observed) await observe(gate, home.read(FILE));
      await home.ok(`credential revoke ${credentialId}`);
      assert.equal((await home.ok("deliver status worker:a")).waitsFor, "abort");
      assert.equal((await home.ok(`deliver abort ${deliveryId}`)).state, "aborted");
      assert.equal(home.read(FILE), old);
      assert.equal(await gate.status(old), 200);
    }
  },
);

test(
  "a delivery that was cut off is finished only by a request on the same terms",
  async (home) => {
    const issue = "deliver issue worker:b --file workers/b";
    const cases = [
      [`${issue} --scope admin`, `${issue} --scope read`, "workers/.b.incoming"],
      [
        "deliver rotate worker:a --expires never",
        "deliver rotate worker:a",
        "workers/a/.token.incoming",
      ],
    ];
    for (const [first, other, file] of cases) {
      await home.run(first, undefined, striking("/^rename", "signal=KILL", home.path(file)));
      assert.match(await home.fails(other, 3, "conflict"), /other terms.*deliver abort/);
      const { status, state } = await home.ok(first);
      assert.equal(status, "existing");
      assert.equal(state, "published");
    }
  },
  ["strace"],
);

test("status warns of a delivery that nobody has observed for an hour", async (home) => {
  await home.ok("deliver rotate worker:a");
  const codes = async () => (await home.report("status")).findings.map(({ code }) => code);
  assert.ok(!(await codes()).includes("delivery_waiting"));
  await home.sql(
    "SET session_replication_role = replica",
    "UPDATE handovers SET created_at = created_at - 3700000",
  );
  assert.ok((await codes()).includes("delivery_waiting"));
});
