import assert from "node:assert/strict";
import { openCredentials } from "@peppermill/peppermill/credentials";
import { PeppermillError } from "@peppermill/peppermill/errors";
import { openKeys } from "@peppermill/peppermill/keys";
import { protect } from "@peppermill/peppermill/protect";
import { deliveryDigest, openRollovers } from "@peppermill/peppermill/rollover";
import { openHome } from "@peppermill/peppermill/verify";
import { ROOT } from "../../scripts/lib/task.ts";
import { Home, request } from "../kit/home.ts";
import { freePort, range, spawn } from "../kit/process.ts";

Deno.test("verify gives the gate's decisions, and sees another process's revocation at once", async () => {
  const cli = await Home.init();
  const { token, credentialId, keyId, expiresAt } = await cli.issue("--scope read --rate 2/h");
  await using home = openHome(cli.dir);
  const refusal = async (...args) => {
    const { ok, status, reason } = await home.verify(...args);
    return { ok, status, reason };
  };
  assert.deepEqual(await home.verify(token, { scopes: ["read"] }), {
    ok: true,
    credentialId,
    subject: "user:alice",
    scopes: ["read"],
    keyId,
    version: 1,
    expiresAt,
  });
  assert.deepEqual(await refusal(token, { scopes: ["write"] }), {
    ok: false,
    status: 403,
    reason: "insufficient_scope",
  });
  for (const mistake of [{ scope: ["write"] }, ["write"], { scopes: "write" }]) {
    await assert.rejects(home.verify(token, mistake), { code: "invalid_input" });
    assert.throws(() => protect(home, () => new Response(), mistake), { code: "invalid_input" });
  }
  assert.deepEqual(await refusal(null), { ok: false, status: 401, reason: "missing" });
  assert.deepEqual(
    (await Promise.all(range(3000).map(() => home.verify(token)))).filter(({ ok }) => ok).length,
    1,
  );
  assert.ok((await home.verify(token)).retryAfter > 3500);
  await cli.ok(`credential revoke ${credentialId}`);
  assert.deepEqual(await refusal(token), { ok: false, status: 401, reason: "revoked" });
  await cli.sh("rm keyring/*");
  assert.equal((await home.verify(token)).error.code, "key_unavailable");
  assert.throws(() => openHome(new Home().dir), { code: "not_initialized" });
});

Deno.test("the ceremonies work from the library, on a home that the commands share", async () => {
  const cli = new Home();
  using keys = openKeys(cli.dir);
  using credentials = openCredentials({ home: cli.dir });
  using rollovers = openRollovers(cli.dir);
  const { keyId } = await keys.init();
  const [first, ...others] = await Promise.all([
    credentials.issue({ subject: "user:a", scopes: ["b", "a"], expires: "90d", mutation: "m" }),
    ...range(20).map(() => credentials.issue({ subject: "user:b" })),
    keys.rotate(),
  ]);
  assert.equal(
    (await cli.issue("--subject user:a --scope a --scope b --expires 90d --mutation m")).status,
    "existing",
  );
  await assert.rejects(
    credentials.issue({ subject: "user:a", scope: "x" }),
    (error) => error instanceof PeppermillError && error.code === "invalid_input",
  );

  {
    await using home = openHome(cli.dir, { recordUse: true });
    const valid = async (token) => (await home.verify(token)).ok;
    const { rolloverId, path } = await rollovers.start(first.credentialId);
    const token = Deno.readTextFileSync(path);
    await assert.rejects(rollovers.complete(rolloverId), { code: "wrong_state" });
    await rollovers.acknowledge(rolloverId, deliveryDigest(token));
    await rollovers.complete(rolloverId);
    assert.deepEqual({ old: await valid(first.token), fresh: await valid(token) }, {
      old: false,
      fresh: true,
    });

    const stale = credentials.rotate(others[0].credentialId, { expectVersion: 2 });
    await assert.rejects(stale, { code: "conflict" }, "a call takes its operation's parameters");
    const rotated = await credentials.rotate(others[0].credentialId);
    await credentials.revoke(others[1].credentialId);
    await credentials.disable("user:b");
    assert.equal(await valid(rotated.token), false);
    await credentials.enable("user:b");
    assert.equal(await valid(rotated.token), true, "the rotated token works again");
    assert.equal(await valid(others[0].token), false, "the one that it replaced does not");
    assert.equal(await valid(others[1].token), false, "nor does the revoked one");
    assert.equal((await credentials.revokeSubject("user:b")).revoked, 19);
    await rollovers.abort((await rollovers.deliver({ subject: "user:c" })).rolloverId);
    assert.deepEqual((await rollovers.resume()).done, []);
  }
  assert.ok((await cli.ok(`credential show ${others[0].credentialId}`)).lastUsedAt);
  await cli.sh(`rm keyring/${keyId}.pepper`);
  assert.equal((await keys.restore(keyId)).restoredTo, "keyring");
});

for (const example of ["serve.ts", "hono.ts"]) {
  Deno.test(`the example ${example} protects its handler, with read access only`, async () => {
    const home = await Home.init();
    const [reader, other] = [await home.issue("--scope read --rate 1/h"), await home.issue()];
    const port = freePort();
    const cwd = `${ROOT}/deploy/examples`;
    const [, line] = /^\/\/ deno (.*)/.exec(Deno.readTextFileSync(`${cwd}/${example}`));
    await using server = spawn([
      Deno.execPath(),
      ...line.replaceAll("3000", port).replaceAll("HOME", home.dir).split(" "),
    ], { cwd });
    await server.waitFor(/Listening/);
    const get = (token) =>
      request(`http://127.0.0.1:${port}/`, { headers: { "x-api-key": token } });
    assert.equal((await get(reader.token)).body, "Hello, user:alice");
    const refusals = await Promise.all(["", other.token, reader.token].map(get));
    assert.deepEqual(refusals.map(({ status, body }) => [status, body]), [[401, ""], [403, ""], [
      429,
      "",
    ]]);
  });
}
