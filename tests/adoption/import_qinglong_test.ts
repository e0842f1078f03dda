import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { Home } from "../kit/home.ts";
import { QingLong, YEAR } from "../kit/qinglong.ts";

const verdicts = (home, tokens) => Promise.all(tokens.map((token) => home.verdict(token)));

Deno.test("every token that was valid there verifies here, and no other", async () => {
  const home = new Home();
  using source = new QingLong(home);
  source.key("legacy-v1", "retired");
  source.key("k:2", "active");
  const valid = [
    source.add("own_er.1"),
    source.add("b", { key: "k:2" }),
    source.add("rotated", { version: 2, key: "k:2" }),
  ];
  const invalid = [
    source.add("rotated"),
    source.add("revoked"),
    source.add("revoked", { version: 2, state: "revoked" }),
    source.add("expired", { to: Date.now() - 1 }),
    source.add("early", { from: Date.now() + YEAR / 2 }),
    source.add("disabled", { subject: "gone", status: "disabled" }),
  ];
  // The source stays open, so all of this is still in its write-ahead log.
  const files = "import/ql.db import/ql.db-wal import/ql";
  const before = await home.fingerprint(files);

  assert.deepEqual((await home.ok(`${source.line} --scope api`)).unboundKeys.sort(), [
    "k:2",
    "legacy-v1",
  ]);
  assert.deepEqual([await verdicts(home, valid), await home.states()], [[4, 4, 4], [
    "recovery_required",
    "recovery_required",
  ]]);
  assert.deepEqual((await home.ok(`${source.line} --keyring import/ql`)).unboundKeys, []);
  assert.deepEqual([await verdicts(home, valid), await verdicts(home, invalid)], [
    [0, 0, 0],
    invalid.map(() => 1),
  ]);
  assert.equal(await home.fingerprint(files), before);

  const { keys } = await home.ok("key list");
  assert.deepEqual(Object.fromEntries(keys.map((key) => [key.keyId, [key.state, key.backup]])), {
    "k:2": ["active", "ok"],
    "legacy-v1": ["retired", "ok"],
  });
  await using gate = await home.gate();
  assert.equal((await gate.auth(valid[0], "?scope=api")).headers["x-auth-credential"], "own_er.1");
  assert.equal(
    await gate.status(home.read((await home.ok("rollover start own_er.1")).path), "?scope=api"),
    200,
  );
});

Deno.test("with no recorded digest, only a token binds the key; the published vector verifies", async () => {
  const home = await Home.init();
  using source = new QingLong(home, { old: true });
  const count = (from) => Buffer.from(Array.from({ length: 32 }, (_, i) => from + i));
  const file = source.key("legacy-v1", null, count(0));
  const wrong = source.key("other");
  const token = source.add("own_QEFCQ0RFRkdISUpLTE1OTw", { secret: count(32) });
  assert.equal(
    source.db.prepare("SELECT secret_digest AS d FROM QingLong3ApiCredentials").get().d,
    "b2c3b791be0b71ae327f435af122a9d82b66338a6da33b863e9276c715d9f488",
  );
  source.db.close();
  const before = await home.fingerprint("import/ql.db import/ql");

  assert.match((await home.ok(`${source.line} --keyring import/ql`)).hint, /key bind legacy-v1/);
  assert.equal(await home.fingerprint("import/ql.db import/ql"), before);
  assert.equal((await home.report("status")).findings[0].code, "key_unbound");
  await home.fails(`key bind legacy-v1 --file ${wrong}`, 1, "proof_mismatch", token);
  await home.fails(
    `key bind legacy-v1 --file ${file}`,
    1,
    "proof_mismatch",
    (await home.issue()).token,
  );
  assert.deepEqual([await home.verdict(token), home.list("keyring").length], [4, 1]);
  assert.equal((await home.ok(`key bind legacy-v1 --file ${file}`, token)).state, "retired");
  assert.equal((await home.ok(`key bind legacy-v1 --file ${file}`, token)).status, "existing");
  assert.deepEqual([await home.verdict(token), (await home.issue()).keyId], [0, home.firstKey]);
});

Deno.test("a second import brings over later changes, and undoes none made here", async () => {
  const home = await Home.init();
  using source = new QingLong(home);
  source.key("legacy-v1", "active");
  const tokens = [
    ...["kept", "rotated", "revokedThere", "revokedHere"].map((id) => source.add(id)),
    source.add("off", { subject: "other" }),
  ];
  await home.ok(`${source.line} --keyring import/ql --scope read`);
  assert.equal((await home.ok(source.line)).status, "existing");
  assert.match(await home.fails(`${source.line} --scope write`, 3, "conflict"), /other scopes/);
  await home.ok("credential revoke revokedHere");
  source.add("revokedThere", { version: 2, state: "revoked" });
  source.db.exec(
    "UPDATE QingLong3IdentitySubjects SET status = 'disabled' WHERE subject_id = 'other'",
  );
  tokens.push(
    source.add("rotated", { version: 3 }),
    source.add("new"),
    source.add("revokedHere", { version: 5 }),
  );
  await home.ok(source.line);
  assert.deepEqual(await verdicts(home, tokens), [0, 1, 1, 1, 1, 0, 0, 1]);
  await home.ok("credential verify --scope read", tokens[5]);
});

Deno.test("a wrong keyring, another installation's key ID, a link and a foreign file are refused", async () => {
  const home = await Home.init();
  using source = new QingLong(home);
  using other = new QingLong(home, { name: "other" });
  for (const one of [source, other]) one.key("legacy-v1", "active");
  const token = source.add("a");
  other.add("b");
  await home.fails(`${source.line} --keyring import/other`, 1, "proof_mismatch");
  assert.deepEqual([await home.verdict(token), home.list("keyring").length], [4, 1]);
  assert.match(await home.fails(other.line, 3, "conflict"), /legacy-v1 is taken/);

  await home.sh(
    "ln -s ../state/peppermill.db import/link.db; ln -s ../keyring import/out; echo text > import/text.db",
  );
  for (
    const [file, message] of [
      ["link.db", /not a plain file/],
      [`out/${home.firstKey}.pepper`, /not a plain file/],
      ["absent.db", /no file/],
      ["text.db", /cannot be read as a QingLong/],
    ]
  ) {
    assert.match(
      await home.fails(`import qinglong --database import/${file}`, 2, "invalid_input"),
      message,
    );
  }
});
