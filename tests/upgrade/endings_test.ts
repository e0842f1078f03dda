// Rollovers and deliveries that the first release began.
import assert from "node:assert/strict";
import { emptyCluster, withPostgres } from "../kit/cluster.ts";
import { buildReleased } from "../kit/home.ts";
import { rolling, rollOver } from "../kit/rollover.ts";

const test = withPostgres();

test("on a database of format 1, revocations replay, and reach successors", async (server) => {
  const home = await emptyCluster(server);
  const site = { postgres: { hosts: [server.address] } };
  const released = home.through(buildReleased(1, ["peppermill-setup", "peppermill-admin"], site));
  await released.ok("setup init");
  const { keyId } = await released.ok("init");
  const [first, byId] = [await released.issue(), await rolling("", released)];
  const last = await rollOver(released, await rollOver(released, first));
  const byKey = await released.issue();
  await released.ok("key rotate");
  const next = await released.ok(`rollover start ${byKey.credentialId}`);

  const { credentialId } = await released.issue("--subject user:b");
  for (const [i, words] of [credentialId, "--subject user:b"].entries()) {
    const line = `credential revoke ${words} --mutation m${i}`;
    const recorded = await released.ok(line);
    assert.deepEqual(await home.ok(line), { ...recorded, status: "existing" });
  }

  const revoke = (words) => home.ok(`credential revoke ${words}`);
  assert.equal((await revoke(first.credentialId)).liveSuccessorId, last.credentialId);
  await revoke(byId.old.credentialId);
  const verdicts = await byId.home.verdictsOf({ old: byId.old, fresh: byId.token });
  assert.deepEqual(verdicts, { old: 1, fresh: 1 });
  assert.deepEqual((await revoke(`--key ${keyId}`)).revokedSuccessors, [next.credentialId]);
  assert.deepEqual(home.list("outbox"), []);
  assert.equal(await home.sql("SELECT count(*) FROM migrations"), "1");
});
