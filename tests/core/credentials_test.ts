import assert from "node:assert/strict";
import { Home } from "../kit/home.ts";
import { jsonLines, range, sleep } from "../kit/process.ts";
import { forged, UNKNOWN, withChecksum } from "../kit/tokens.ts";

const DAY = 86_400_000;
const daysAway = (instant) => Math.round((Date.parse(instant) - Date.now()) / DAY);

Deno.test("a token verifies with its subject and scopes, whatever white space surrounds it", async () => {
  const home = await Home.init();
  const issued = await home.issue("--scope write --scope read --scope read --name laptop");
  assert.equal(issued.token, withChecksum(issued.token.slice(0, -6)));
  assert.match(issued.token, new RegExp(`^pmill_${issued.credentialId}_[0-9A-Za-z]{49}$`));
  assert.equal(daysAway(issued.expiresAt), 365);
  for (const [before, after] of [["", ""], ["", "\n"], ["\ufeff ", "\r\n"]]) {
    const { subject, scopes, credentialId } = await home.ok(
      "credential verify --scope read",
      before + issued.token + after,
    );
    assert.deepEqual({ subject, scopes, credentialId }, {
      subject: "user:alice",
      scopes: ["read", "write"],
      credentialId: issued.credentialId,
    });
  }
  await home.fails(
    "credential verify --scope read --scope rea",
    1,
    "insufficient_scope",
    issued.token,
  );
  await home.fails("credential verify", 2, "invalid_input", "\n");
  await home.fails("credential verify", 2, "invalid_input", "x".repeat(100_000));
  for (const token of [forged(issued.token), UNKNOWN, issued.token.slice(0, -1), "short"]) {
    assert.ok(!(await home.fails("credential verify", 1, "denied", token)).includes(token));
  }
});

Deno.test("a credential works from its not-before until its expiry", async () => {
  const home = await Home.init();
  const start = Date.now() + 2000;
  const [later, brief] = await home.issueMany([
    { subject: "user:a", notBefore: new Date(start).toISOString() },
    { subject: "user:a", expires: new Date(start).toISOString() },
  ]);
  assert.deepEqual(await home.verdictsOf({ later, brief }), { later: 1, brief: 0 });
  await sleep(start - Date.now() + 10);
  assert.equal(await home.verdict(later.token), 0);
  assert.equal(await home.verdict(brief.token), 1);

  assert.equal((await home.issue("--expires never")).expiresAt, null);
  assert.equal(daysAway((await home.issue("--expires 90d")).expiresAt), 90);
  await home.fails("credential issue --subject user:a --expires 2020-01-01", 2, "invalid_input");
  assert.match(
    await home.fails(`credential rotate ${brief.credentialId}`, 1, "wrong_state"),
    /--expires/,
  );
  assert.equal(
    await home.verdict(
      (await home.ok(`credential rotate ${brief.credentialId} --expires 1d`)).token,
    ),
    0,
  );
});

Deno.test("an exact replay gives no token and says what to do; a changed field is a conflict", async () => {
  const home = await Home.init();
  const line = "credential issue --subject user:a --scope x --expires 90d --mutation m1";
  const first = await home.ok(line);
  await home.ok("key rotate");
  const { hint, ...replay } = await home.ok(line);
  assert.deepEqual(replay, { ...first, status: "existing", token: null });
  assert.match(hint, new RegExp(`credential rotate ${first.credentialId}`));

  const changes = {
    subject: line.replace("user:a", "user:b"),
    scopes: `${line} --scope y`,
    expires: line.replace("90d", "91d"),
    name: `${line} --name n`,
    rate: `${line} --rate 1/s`,
    notBefore: `${line} --not-before 2026-01-01`,
    actor: `${line} --actor somebody`,
    operation: "identity register user:a --mutation m1",
  };
  for (const [field, changed] of Object.entries(changes)) {
    assert.match(
      await home.fails(changed, 3, "mutation_conflict"),
      new RegExp(`\`${field}\` differs`),
    );
  }
  assert.equal((await home.ok("credential list")).credentials.length, 1);
});

Deno.test("rotating appends a version under the active pepper, and revoking is for good", async () => {
  const home = await Home.init();
  const first = await home.issue("--scope read --expires 30d");
  const id = first.credentialId;
  const { keyId } = await home.ok("key rotate");
  await home.fails(`credential rotate ${id} --expect-version 2`, 3, "conflict");
  const second = await home.ok(`credential rotate ${id} --expect-version 1 --mutation r`);
  assert.equal(second.version, 2);
  assert.equal(second.keyId, keyId);
  assert.equal(second.expiresAt, first.expiresAt);
  assert.equal(
    (await home.ok(`credential rotate ${id} --expect-version 1 --mutation r`)).token,
    null,
  );
  assert.equal(await home.verdict(first.token), 1);
  assert.equal(await home.verdict(second.token), 0);

  assert.equal((await home.ok(`credential revoke ${id}`)).status, "created");
  assert.equal((await home.ok(`credential revoke ${id}`)).status, "existing");
  assert.equal(await home.verdict(second.token), 1);
  await home.fails(`credential rotate ${id}`, 1, "wrong_state");
  await home.fails("credential revoke nobody", 1, "not_found");
  const { versions } = await home.ok(`credential show ${id}`);
  assert.deepEqual(versions.map(({ version, state, keyId }) => ({ version, state, keyId })), [
    { version: 3, state: "revoked", keyId },
    { version: 2, state: "active", keyId },
    { version: 1, state: "active", keyId: home.firstKey },
  ]);
  assert.deepEqual(await home.actions(`--credential ${id}`), [
    "credential.issue",
    "credential.rotate",
    "credential.revoke",
  ]);
});

Deno.test("disabling a subject stops its credentials until it is enabled", async () => {
  const home = await Home.init();
  const [alice, bob] = [await home.issue(), await home.issue("--subject user:bob")];
  assert.equal((await home.ok("identity register agent:idle")).status, "created");
  assert.equal((await home.ok("identity register user:bob")).status, "existing");
  await home.ok("identity disable user:alice");
  assert.equal(await home.verdict(alice.token), 1);
  assert.equal(await home.verdict(bob.token), 0);
  assert.match(
    await home.fails("credential issue --subject user:alice", 1, "wrong_state"),
    /identity enable/,
  );
  const subjects = async (filter) =>
    (await home.ok(`identity list ${filter}`)).identities.map((i) => i.subject);
  assert.deepEqual(await subjects("--state disabled"), ["user:alice"]);
  assert.deepEqual(await subjects("--state active"), ["agent:idle", "user:bob"]);
  assert.deepEqual(await subjects("--after agent:idle --limit 1"), ["user:alice"]);

  // This one changes nothing, and its replay must not either.
  await home.ok("identity disable user:alice --mutation late");
  await home.ok("identity enable user:alice");
  await home.ok("identity disable user:alice --mutation late");
  assert.equal(await home.verdict(alice.token), 0);
  await home.fails("identity disable user:nobody", 1, "not_found");
});

Deno.test("lists filter, and their pages join up to the whole", async () => {
  const home = await Home.init();
  const issued = await home.issueMany(
    range(2500).map((i) => ({ subject: `user:${i % 100}`, expires: i < 3 ? "2d" : "1y" })),
  );
  await home.ok("key rotate");
  const last = await home.issue("--not-before 2099-01-01");
  await home.ok(`credential revoke ${issued[7].credentialId}`);
  await home.ok("identity disable user:9");

  const count = async (filter) => (await home.lines(`credential list --all ${filter}`)).length;
  const filters = {
    "--subject user:5": 25,
    [`--key ${last.keyId}`]: 1,
    "--state revoked": 1,
    "--state pending": 1,
    "--state disabled": 25,
    "--state expired": 0,
    "--state active": 2474,
    "--expiring 3d": 3,
  };
  for (const [filter, expected] of Object.entries(filters)) {
    assert.equal(await count(filter), expected, filter);
  }

  const lists = [["credential list --state active", "credentials"], ["audit list", "events"], [
    "audit list --reverse --since 2026-01-01",
    "events",
  ]];
  for (const [list, name] of lists) {
    const rows = [];
    for (let after = ""; after !== null;) {
      const page = await home.ok(`${list} --limit 1000${after && ` --after ${after}`}`);
      rows.push(...page[name]);
      after = page.next;
    }
    assert.ok(rows.length > 2000);
    assert.deepEqual(rows, await home.lines(`${list} --all`));
  }
});

Deno.test("each change is audited with its actor and mutation, and the log filters", async () => {
  const home = await Home.init();
  const { credentialId, keyId } = await home.issue(
    "--actor deploy-bot --mutation m1 --authentication-id login-7 --request-id r-9",
  );
  await sleep(5);
  const between = new Date().toISOString();
  await home.ok("identity disable user:alice");
  const { events: [event] } = await home.ok("audit list --action credential.issue");
  assert.deepEqual({ ...event, at: null }, {
    seq: 3,
    at: null,
    action: "credential.issue",
    actor: "deploy-bot",
    authenticationId: "login-7",
    requestId: "r-9",
    mutationId: "m1",
    subject: "user:alice",
    credentialId,
    keyId,
    detail: null,
  });
  assert.deepEqual(await home.actions("--subject user:alice"), [
    "credential.issue",
    "identity.disable",
  ]);
  assert.deepEqual(await home.actions(`--since ${between}`), ["identity.disable"]);
  assert.deepEqual(await home.actions(`--until ${between} --key ${keyId} --reverse`), [
    "credential.issue",
    "key.activate",
    "key.stage",
  ]);
});

Deno.test("a batch stops at a bad line, with all before it issued, and a replay goes on from there", async () => {
  const home = await Home.init();
  await home.ok("identity register user:off");
  await home.ok("identity disable user:off");
  const input = (third) =>
    `\ufeff{"subject":"user:a","scopes":["x"]}\r\n\r\n${third}\r\n{"subject":"user:c"}`;
  const faults = [["{nope", 2, /Line 3 is not JSON/], [
    '{"subject":"user:b","scope":"x"}',
    2,
    /Line 3: scope is not one of/,
  ], ['{"subject":"user:off"}', 1, /Line 3: Identity/]];
  for (const [third, status, message] of faults) {
    const { code, stdout, stderr } = await home.run(
      "credential issue --batch --mutation b",
      input(third),
    );
    assert.equal(code, status);
    assert.deepEqual(jsonLines(stdout).map(({ subject }) => subject), ["user:a"]);
    assert.match(stderr, message);
  }
  const results = await home.lines(
    "credential issue --batch --mutation b",
    input('{"subject":"user:b"}'),
  );
  assert.deepEqual(results.map(({ status }) => status), ["existing", "created", "created"]);
  assert.equal(results[0].token, null);
  assert.equal((await home.ok("credential verify", results[2].token)).subject, "user:c");

  const twice = await home.issueMany(range(2).map(() => ({ subject: "user:d", mutation: "own" })));
  assert.deepEqual(twice.map(({ status }) => status), ["created", "existing"]);
});

Deno.test("a batch answers each line without waiting for the end of its input", async () => {
  const home = await Home.init();
  const [program, ...args] = home.argv("credential issue --batch");
  const child = new Deno.Command(program, { args, cwd: home.dir, stdin: "piped", stdout: "piped" })
    .spawn();
  const [input, output] = [child.stdin.getWriter(), child.stdout.getReader()];
  await input.write(new TextEncoder().encode('{"subject":"user:a"}\n'));
  assert.equal(
    await home.verdict(JSON.parse(new TextDecoder().decode((await output.read()).value)).token),
    0,
  );
  await input.close();
  await output.cancel();
  assert.ok((await child.status).success);
});

Deno.test("bad arguments are named, and a token among them is never echoed or stored", async () => {
  const home = await Home.init();
  const { token } = await home.issue();
  const issue = (...words) => ["credential", "issue", ...words];
  const asAlice = (...words) => issue("--subject", "user:alice", ...words);
  const cases = [
    [issue(), /--subject/],
    [issue("--subject", "alice"), /--subject must be type:id/],
    [issue("--subject", "user:a\r\nX-Auth-Subject: b"), /control/],
    [issue("--subject", `user:${"a".repeat(257)}`), /256/],
    [asAlice("--scope", "read,write"), /one scope/],
    [asAlice(...range(65).flatMap((i) => ["--scope", `s${i}`])), /64 at most/],
    [asAlice("--expires", "90"), /--expires must be a duration/],
    [asAlice("--expires", "2031-02-30"), /--expires/],
    [asAlice("--rate", "0/m"), /--rate/],
    [asAlice("--name", "\x1b[2J"), /--name/],
    [asAlice("--name", token), /must not be a token/],
    [asAlice("--mutation", token), /must not be a token/],
    [["credential", "verify", token], /standard input/],
    [["credential", "revoke", token], /ID/],
    [["credential", "verify", `--${token}`], /flag/],
    [[token], /No command/],
    ["credential list --limit 1001", /1 to 1000/],
  ];
  for (const [line, message] of cases) {
    const said = await home.fails(line, 2, "invalid_input");
    assert.match(said, message);
    assert.ok(!said.includes(token.slice(23, 40)));
  }
  const key = "sk_example_0123456789abcdef";
  assert.ok(!(await home.fails(`credential revoke ${key}`, 1, "not_found")).includes(key));
});

Deno.test("a replay compares all that the caller controls, and nothing else", async () => {
  const home = await Home.init();
  const options = {
    "--actor": "bot",
    "--authentication-id": "login",
    "--request-id": "request",
    "--subject": "user:a",
    "--scope": "read",
    "--not-before": "2030-01-01",
    "--expires": "90d",
  };
  const line = (changes) =>
    `credential issue --mutation m ${Object.entries({ ...options, ...changes }).flat().join(" ")}`;
  const first = await home.ok(line());
  await home.ok("key rotate");
  const { hint: _, ...replay } = await home.ok(line());
  assert.deepEqual(replay, { ...first, status: "existing", token: null });
  for (const [name, value] of Object.entries(options)) {
    const other = { "--not-before": "2030-01-02", "--expires": "91d" }[name] ?? `${value}x`;
    await home.fails(line({ [name]: other }), 3, "mutation_conflict");
  }
  const rotate = `credential rotate ${first.credentialId} --mutation r --expect-version`;
  await home.ok(`${rotate} 1`);
  await home.fails(`${rotate} 2`, 3, "mutation_conflict");
  await home.fails(`${rotate.replace("rotate", "revoke")} 1`, 3, "mutation_conflict");
});

Deno.test("a result that cannot be printed names the mutation that was made", async () => {
  const home = await Home.init();
  const line = "credential issue --subject user:a";
  const said = await home.sh(`! ${home.programs.admin} ${line} 2>&1 >/dev/full`);
  const [option] = /--mutation \w+/.exec(said);
  assert.equal((await home.ok(`${line} ${option}`)).status, "existing");
});

Deno.test("a token of another form does not find a credential by its ID", async () => {
  const home = await Home.init();
  const { credentialId } = await home.issue();
  const denial = (id) =>
    home.fails("credential verify", 1, "denied", `ql3c_${id}_${"A".repeat(43)}`);
  assert.equal(await denial(credentialId), await denial("0".repeat(16)));
});
