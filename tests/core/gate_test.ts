import assert from "node:assert/strict";
import { build, Home, onEdge } from "../kit/home.ts";
import { range } from "../kit/process.ts";
import { forged, UNKNOWN } from "../kit/tokens.ts";

/** Sends bytes as they are, and returns the status line. */
async function raw(gate, head) {
  using socket = await Deno.connect({ hostname: "127.0.0.1", port: +new URL(gate.url).port });
  await socket.write(
    Uint8Array.from(`${head}\r\nConnection: close\r\n\r\n`, (c) => c.charCodeAt(0)),
  );
  const buffer = new Uint8Array(12);
  await socket.read(buffer).catch(() => {});
  return new TextDecoder().decode(buffer);
}

Deno.test("/auth lets a valid token in, by any method and either header", async () => {
  const home = await Home.init();
  const { token, credentialId } = await home.issue("--scope read --scope a:b/c");
  await using gate = await home.gate();
  const { status, headers, body } = await gate.auth(token);
  assert.equal(status, 200);
  assert.equal(body, "");
  assert.equal(headers["x-auth-subject"], "user:alice");
  assert.equal(headers["x-auth-credential"], credentialId);
  assert.equal(headers["x-auth-scopes"], "a:b/c read");
  const inits = [
    { method: "POST", body: "ignored", headers: { authorization: `bearer  ${token}` } },
    { method: "HEAD", headers: { "x-api-key": token } },
    { method: "DELETE", headers: { "x-api-key": token, authorization: "Basic YTpi" } },
  ];
  for (const init of inits) assert.equal((await gate.get("/auth", init)).status, 200);

  const queries = {
    "?": 200,
    "?scope=read": 200,
    "?scope=read&scope=a%3Ab/c": 200,
    "?scope=write": 403,
    "?scope=read&scope=write": 403,
    "?scope=rea": 403,
    "?scope=": 403,
    "?scope=a:b/c+read": 403,
    "?scopes=write": 400,
    "x": 404,
  };
  for (const [query, expected] of [...Object.entries(queries), ...Object.entries(queries)]) {
    assert.equal(await gate.status(token, query), expected, query);
  }
});

Deno.test("every cause of a 401 looks the same", async () => {
  const home = await Home.init();
  const [good, revoked, disabled, pending, expired] = await home.issueMany([
    { subject: "user:a" },
    { subject: "user:a" },
    { subject: "user:b" },
    { subject: "user:a", notBefore: "2099-01-01" },
    { subject: "user:a", expires: "1s" },
  ]);
  await home.ok(`credential revoke ${revoked.credentialId}`);
  await home.ok("identity disable user:b");
  await using gate = await home.gate();
  await new Promise((done) => setTimeout(done, Date.parse(expired.expiresAt) - Date.now() + 5));
  const tokens = [
    "",
    "x",
    UNKNOWN,
    forged(good.token),
    good.token.toLowerCase(),
    ...[revoked, disabled, pending, expired].map(({ token }) => token),
  ];
  const answers = [
    await gate.get("/auth"),
    ...await Promise.all(tokens.map((token) => gate.auth(token, "?scope=x"))),
  ];
  for (const answer of answers) delete answer.headers.date;
  assert.equal(answers[0].status, 401);
  assert.equal(answers[0].body, "");
  assert.equal(answers[0].headers["www-authenticate"], 'Bearer error="invalid_token"');
  for (const answer of answers) assert.deepEqual(answer, answers[0]);
});

Deno.test("under load, a revocation holds on the very next request and a rotation is seen at once", async () => {
  const home = await Home.init();
  const steady = await home.issue();
  await using gate = await home.gate();
  let running = true;
  const load = Promise.all(
    range(8).map(async () => {
      while (running) assert.equal(await gate.status(steady.token), 200);
    }),
  );
  try {
    for (const _ of range(5)) {
      await home.ok("key rotate");
      const { token, credentialId } = await home.issue();
      assert.equal(await gate.status(token), 200);
      await home.ok(`credential revoke ${credentialId}`);
      assert.equal(await gate.status(token), 401);
    }
  } finally {
    running = false;
    await load;
  }
});

Deno.test("a row that a gate has cached does not outlive the next commit", async () => {
  const home = await Home.init();
  const { token, credentialId } = await home.issue();
  // Started after the last commit, so that it caches from the first request.
  await using gate = await home.gate();
  for (const _ of range(2)) assert.equal(await gate.status(token), 200);
  await home.ok(`credential revoke ${credentialId}`);
  assert.equal(await gate.status(token), 401);
});

Deno.test("requests that are verified together each get their own answer", async () => {
  const home = await Home.init();
  const issue = (from) => home.issueMany(range(60).map((i) => ({ subject: `user:${from + i}` })));
  const issued = [...await issue(0), ...await home.ok("key rotate").then(() => issue(60))];
  await using gate = await home.gate();
  await Promise.all(issued.flatMap(({ token, subject }) => [
    gate.auth(token).then(({ headers }) => assert.equal(headers["x-auth-subject"], subject)),
    ...[forged(token), UNKNOWN].map(async (bad) => assert.equal(await gate.status(bad), 401)),
  ]));
});

Deno.test("a missing or altered pepper file gives 503 for that pepper's credentials only", async () => {
  const home = await Home.init();
  const old = await home.issue();
  const { keyId } = await home.ok("key rotate");
  const fresh = await home.issue();
  await using gate = await home.gate();
  const seen = () =>
    Promise.all([
      gate.status(old.token),
      gate.status(fresh.token),
      gate.get("/readyz").then(({ status }) => status),
    ]);
  const [retired, active] = [home.firstKey, keyId].map((id) => `keyring/${id}.pepper`);
  const steps = [
    ["true", [200, 200, 200]],
    [`rm ${retired}`, [503, 200, 200]],
    [`cp ${active} ${retired}`, [503, 200, 200]],
    ["cp backup/*.pepper keyring/", [200, 200, 200]],
    // The right material is there under another name, and must not be found.
    [`cp ${active} keyring/spare.pepper; head -c 32 /dev/zero > ${active}`, [200, 503, 503]],
    [`cp backup/*.pepper keyring/; chmod 604 ${active}`, [200, 503, 503]],
    [`chmod 600 ${active}`, [200, 200, 200]],
  ];
  for (const [change, expected] of steps) {
    await home.sh(change);
    assert.deepEqual(await seen(), expected, change);
  }
  assert.equal((await gate.get("/healthz")).status, 200);
});

onEdge("unreadable storage is 503 with no detail, never 401, and the gate recovers", async () => {
  const home = await Home.init();
  const { token } = await home.issue();
  await using gate = await home.gate();
  await home.sh("mv state aside");
  const { status, body } = await gate.auth(token);
  assert.equal(status, 503);
  assert.equal(body, "");
  assert.equal((await gate.get("/readyz")).status, 503);
  await home.sh("umask 077; mkdir state; head -c 8192 /dev/urandom > state/peppermill.db");
  assert.equal(await gate.status(token), 503);
  await home.sh("rm -r state; mv aside state");
  assert.equal(await gate.status(token), 200);
});

for (const journal of ["wal", "rollback"]) {
  onEdge(
    `1,000 verifications succeed while another process holds the write lock (${journal})`,
    async () => {
      const home = await Home.init({ bin: build({ sqlite: { journal } }) });
      const { token } = await home.issue();
      await using gate = await home.gate();
      using db = home.database();
      db.exec("BEGIN IMMEDIATE; INSERT INTO disabled_identities VALUES ('user:alice')");
      for (const _ of range(100)) {
        assert.deepEqual(
          await Promise.all(range(10).map(() => gate.status(token))),
          range(10).fill(200),
        );
      }
      assert.equal(await home.verdict(token), 0);
    },
  );
}

Deno.test("non-ASCII subjects arrive percent-encoded, and hostile headers are refused", async () => {
  const home = await Home.init();
  const subject = "user:张 三/😀%41é";
  const { token } = await home.ok(["credential", "issue", "--subject", subject]);
  await using gate = await home.gate();
  const header = (await gate.auth(token)).headers["x-auth-subject"];
  assert.match(header, /^user:[!-~]+$/);
  assert.equal(decodeURIComponent(header), subject);

  const hostile = [
    `Authorization: Bearer ${"\xff\xfe".repeat(30)}`,
    `Authorization: Bearer ${"a".repeat(8000)}`,
    `Authorization: Bearer ${token}\t${token}`,
    `Authorization: Bearer ${token}\0`,
    `X-API-Key: ' OR 1=1 --"]${"\\".repeat(30)}`,
    `X-API-Key: ql3c_../../backup/x_${"A".repeat(43)}`,
    "X-Auth-Subject: user:admin",
  ];
  for (const line of hostile) {
    assert.match(
      await raw(gate, `GET /auth HTTP/1.1\r\nHost: a\r\n${line}`),
      /^HTTP\/1.1 40[01]/,
      line.slice(0, 40),
    );
  }
  await raw(gate, "GET /auth#/auth?scope=admin HTTP/1.1\r\nHost: a");
  assert.match(
    await raw(gate, `GET /auth?scope=admin HTTP/1.1\r\nHost: a/auth#\r\nX-API-Key: ${token}`),
    /^HTTP\/1.1 40\d/,
  );
  assert.match(await raw(gate, "GET /auth HTTP/1.1\r\nHost: a/healthz?"), /^HTTP\/1.1 40\d/);
  assert.equal(await gate.status(token), 200);
});

Deno.test("a flood of invalid tokens writes nothing", async () => {
  const home = await Home.init();
  const { token } = await home.issue();
  const gate = await home.gate();
  const before = await home.fingerprint();
  for (const i of range(100)) {
    await Promise.all(
      [forged(token), UNKNOWN, `${i}`.padEnd(40, "z")].map((bad) => gate.auth(bad)),
    );
  }
  await gate.stop();
  assert.equal(await home.fingerprint(), before);
  assert.ok(gate.stderr.split("\n").length < 25);
});

Deno.test("the gate ends cleanly on either signal, and says why it cannot listen", async () => {
  const home = await Home.init();
  for (const signal of ["SIGTERM", "SIGINT"]) {
    const gate = await home.gate();
    await gate.get("/healthz");
    assert.equal((await gate.stop(signal)).code, 0);
    assert.equal(gate.stderr, "");
  }
  using taken = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const bin = build({ gate: { listen: `127.0.0.1:${taken.addr.port}` } });
  await assert.rejects(new Home({ dir: home.dir, bin }).gate(), /gate\.listen/);
});
