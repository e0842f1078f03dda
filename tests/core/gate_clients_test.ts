import assert from "node:assert/strict";
import { Home } from "../kit/home.ts";
import { clockAt, jsonLines, range, sleep, testWith, until } from "../kit/process.ts";
import { forged, UNKNOWN } from "../kit/tokens.ts";

Deno.test("/introspect answers a caller with the scope, as RFC 7662 lays out", async () => {
  const home = await Home.init();
  const unavailable = await home.issue();
  await home.ok("key rotate");
  await home.sh(`rm keyring/${home.firstKey}.pepper`);
  const [caller, { token, credentialId, expiresAt }] = [
    await home.issue("--scope peppermill:introspect"),
    await home.issue("--subject agent:é --scope a --scope b"),
  ];
  await using gate = await home.gate();
  const ask = (form, authorization = `Bearer ${caller.token}`) =>
    gate.get("/introspect", {
      method: "POST",
      headers: { authorization },
      body: new URLSearchParams(form),
    });

  for (const authorization of [undefined, `Basic ${btoa(`any:${caller.token}`)}`]) {
    const { status, headers, body } = await ask(
      { token, token_type_hint: "access_token" },
      authorization,
    );
    const exp = Math.floor(Date.parse(expiresAt) / 1000);
    assert.equal(status, 200);
    assert.equal(headers["content-type"], "application/json");
    assert.equal(headers["cache-control"], "no-store");
    assert.deepEqual(JSON.parse(body), {
      active: true,
      token_type: "Bearer",
      sub: "agent:é",
      jti: credentialId,
      scope: "a b",
      iat: exp - 365 * 86_400,
      exp,
    });
  }
  await home.ok(`credential revoke ${credentialId}`);
  for (const bad of [token, forged(token), UNKNOWN, "x"]) {
    assert.equal((await ask({ token: bad })).body, '{"active":false}');
  }

  const refusals = [
    [ask({ token }, ""), 401],
    [ask({ token }, `Bearer ${(await home.issue()).token}`), 401],
    [ask({ token }, "Basic !"), 401],
    [ask({}), 400],
    [ask("token=a&token=b"), 400],
    [ask({ token: "x".repeat(9000) }), 400],
    [ask({ token: unavailable.token }), 503],
    [gate.get("/introspect"), 405],
  ];
  for (const [answer, status] of refusals) assert.equal((await answer).status, status);
});

Deno.test("a rate admits exactly its count, for that credential alone", async () => {
  const home = await Home.init();
  const [limited, other, quick] = [
    await home.issue("--rate 100/m"),
    await home.issue("--rate 100/m"),
    await home.issue("--rate 1/s"),
  ];
  await using gate = await home.gate();
  // Neither a wrong secret nor a missing scope uses it up.
  for (const _ of range(10)) {
    await Promise.all([gate.auth(forged(limited.token)), gate.auth(limited.token, "?scope=x")]);
  }
  const answers = await Promise.all(range(150).map(() => gate.auth(limited.token)));
  const count = (status) => answers.filter((answer) => answer.status === status).length;
  assert.equal(count(200), 100);
  assert.equal(count(429), 50);
  const wait = +answers.find(({ status }) => status === 429).headers["retry-after"];
  assert.ok(wait > 40 && wait <= 60);
  assert.equal(await gate.status(other.token), 200);
  assert.equal(
    await gate.status((await home.ok(`credential rotate ${limited.credentialId}`)).token),
    429,
  );

  assert.deepEqual((await Promise.all(range(2).map(() => gate.status(quick.token)))).sort(), [
    200,
    429,
  ]);
  await sleep(1020);
  assert.equal(await gate.status(quick.token), 200);
});

Deno.test("last use is written once, after a delay, and losing it loses nothing else", async () => {
  const home = await Home.init();
  const issued = await home.issueMany(range(1500).map((i) => ({ subject: `user:${i}` })));
  const [used, late, attacked] = [issued[1400], issued[3], issued[4]];
  const lastUsed = async ({ credentialId }) =>
    (await home.ok(`credential show ${credentialId}`)).lastUsedAt;
  const gate = await home.gate();
  await Promise.all([gate.auth(used.token), gate.auth(forged(attacked.token))]);
  assert.equal(await lastUsed(used), null);
  await until(() => sleep(500).then(() => lastUsed(used)));
  const first = await lastUsed(used);
  assert.ok(Math.abs(Date.parse(first) - Date.now()) < 10_000);

  await sleep(1000);
  await Promise.all([gate.auth(used.token), gate.auth(late.token)]);
  await gate.stop();
  assert.equal(await lastUsed(used), first);
  const seen = (await home.lines("credential list --all")).filter(({ lastUsedAt }) => lastUsedAt);
  assert.deepEqual(seen.map(({ subject }) => subject).sort(), ["user:1400", "user:3"]);
  await (home.sql?.("TRUNCATE last_used") ?? home.sh("rm -r usage"));
  assert.equal(await lastUsed(used), null);
  assert.equal(await home.verdict(used.token), 0);
});

testWith(
  ["faketime"],
  "--unused-for lists what is old enough and has not been used since",
  async () => {
    const past = await Home.init({ env: clockAt("-200d") });
    const [, long, lately, revoked] = await past.issueMany(
      ["never", "long", "lately", "revoked"].map((id) => ({ subject: `user:${id}` })),
    );
    await past.ok(`credential revoke ${revoked.credentialId}`);
    for (const [time, { token }] of [["-100d", long], ["-10d", lately]]) {
      await using gate = await past.at(time).gate();
      await gate.auth(token);
    }
    const home = past.at();
    await home.issue("--subject user:new");
    const unused = async (time) =>
      (await home.lines(`credential list --all --unused-for ${time}`)).map(({ subject }) => subject)
        .sort();
    assert.deepEqual(await unused("90d"), ["user:long", "user:never"]);
    assert.deepEqual(await unused("150d"), [
      "user:never",
    ]);
  },
);

Deno.test("metrics count outcomes under fixed labels, and the log says why, within its rate", async () => {
  const home = await Home.init();
  const [good, revoked] = [await home.issue(), await home.issue()];
  await home.ok(`credential revoke ${revoked.credentialId}`);
  const gate = await home.gate();
  const series = (body) => body.match(/^[^# ]+(?= )/gm);
  const before = (await gate.get("/metrics")).body;
  await Promise.all([
    gate.auth(good.token),
    gate.auth(revoked.token),
    ...range(200).map(() => gate.auth(forged(good.token))),
  ]);
  await home.sh("rm keyring/*");
  await gate.auth(good.token);
  const { body, headers } = await gate.get("/metrics");
  await gate.stop();

  assert.match(headers["content-type"], /^text\/plain; version=0.0.4/);
  assert.deepEqual(series(body), series(before));
  assert.match(before, /^peppermill_gate_ready 1$/m);
  assert.match(body, /^peppermill_gate_ready 0$/m);
  for (
    const [outcome, count] of Object.entries({
      valid: 1,
      revoked: 1,
      wrong_secret: 200,
      unavailable: 1,
      expired: 0,
    })
  ) {
    assert.ok(
      body.includes(`\npeppermill_gate_decisions_total{outcome="${outcome}"} ${count}\n`),
      outcome,
    );
  }
  const logged = (reason) => jsonLines(gate.stderr).filter((line) => line.reason === reason);
  assert.equal(logged("wrong_secret").length, 5);
  assert.equal(logged("revoked")[0].credentialId, revoked.credentialId);
  assert.match(logged("unavailable")[0].hint, /key restore/);
  assert.doesNotMatch(gate.stderr + body, /pmill_/);
});
