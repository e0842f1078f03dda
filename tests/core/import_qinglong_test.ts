import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { DatabaseSync } from "node:sqlite";
import { Home } from "../kit/home.ts";
import { range } from "../kit/process.ts";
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
  assert.deepEqual(await verdicts(home, valid), [4, 4, 4]);
  assert.deepEqual(await home.states(), [
    "recovery_required",
    "recovery_required",
  ]);
  assert.deepEqual((await home.ok(`${source.line} --keyring import/ql`)).unboundKeys, []);
  assert.deepEqual(await verdicts(home, valid), [0, 0, 0]);
  assert.deepEqual(await verdicts(home, invalid), invalid.map(() => 1));
  assert.equal(await home.fingerprint(files), before);

  const { keys } = await home.ok("key list");
  assert.deepEqual(
    Object.fromEntries(keys.map(({ keyId, state, backup }) => [keyId, { state, backup }])),
    {
      "k:2": { state: "active", backup: "ok" },
      "legacy-v1": { state: "retired", backup: "ok" },
    },
  );
  await using gate = await home.gate();
  assert.equal((await gate.auth(valid[0], "?scope=api")).headers["x-auth-credential"], "own_er.1");
  assert.equal(
    await gate.status(home.read((await home.ok("rollover start own_er.1")).path), "?scope=api"),
    200,
  );
});

Deno.test("with no recorded digest, only a token binds the pepper; the published vector verifies", async () => {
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

  assert.match(
    (await home.ok(`${source.line} --keyring import/ql --closed-cleanly`)).hint,
    /key bind legacy-v1/,
  );
  assert.equal(await home.fingerprint("import/ql.db import/ql"), before);
  assert.equal((await home.report("status")).findings[0].code, "key_unbound");
  await home.fails(`key bind legacy-v1 --file ${wrong}`, 1, "proof_mismatch", token);
  await home.fails(
    `key bind legacy-v1 --file ${file}`,
    1,
    "proof_mismatch",
    (await home.issue()).token,
  );
  assert.equal(await home.verdict(token), 4);
  assert.equal(home.list("keyring").length, 1);
  assert.equal((await home.ok(`key bind legacy-v1 --file ${file}`, token)).state, "retired");
  assert.equal((await home.ok(`key bind legacy-v1 --file ${file}`, token)).status, "existing");
  assert.equal(await home.verdict(token), 0);
  assert.equal((await home.issue()).keyId, home.firstKey);
});

Deno.test("a second import brings over later changes, and undoes none made here", async () => {
  const home = await Home.init();
  using source = new QingLong(home);
  source.key("legacy-v1", "active");
  const ids = ["kept", "rotated", "revokedThere", "revokedHere"];
  const tokens = Object.fromEntries(ids.map((id) => [id, source.add(id)]));
  tokens.off = source.add("off", { subject: "other" });
  await home.ok(`${source.line} --keyring import/ql --scope read`);
  assert.equal((await home.ok(source.line)).status, "existing");
  assert.match(await home.fails(`${source.line} --scope write`, 3, "conflict"), /other scopes/);
  await home.ok("credential revoke revokedHere");
  source.add("revokedThere", { version: 2, state: "revoked" });
  source.db.exec(
    "UPDATE QingLong3IdentitySubjects SET status = 'disabled' WHERE subject_id = 'other'",
  );
  tokens.replacement = source.add("rotated", { version: 3 });
  tokens.added = source.add("new");
  tokens.revived = source.add("revokedHere", { version: 5 });
  await home.ok(source.line);
  const denied = { rotated: 1, revokedThere: 1, revokedHere: 1, off: 1, revived: 1 };
  assert.deepEqual(await home.verdictsOf(tokens), { kept: 0, replacement: 0, added: 0, ...denied });
  await home.ok("credential verify --scope read", tokens.replacement);
});

Deno.test("a wrong keyring, another installation's pepper ID, a link and a foreign file are refused", async () => {
  const home = await Home.init();
  using source = new QingLong(home);
  using other = new QingLong(home, { name: "other" });
  for (const one of [source, other]) one.key("legacy-v1", "active");
  const token = source.add("a");
  other.add("b");
  await home.fails(`${source.line} --keyring import/other`, 1, "proof_mismatch");
  assert.equal(await home.verdict(token), 4);
  assert.equal(home.list("keyring").length, 1);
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

Deno.test("a WAL database without its log is refused until it is said to be closed cleanly", async () => {
  const home = await Home.init();
  using source = new QingLong(home);
  source.key("legacy-v1", "active");
  const tokens = [source.add("kept"), source.add("revoked")];
  source.db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  source.add("revoked", { version: 2, state: "revoked" });
  const line = "import qinglong --database import/copy.db --keyring import/ql";
  const faults = {
    "missing": "cp ql.db copy.db",
    "empty": "touch copy.db-wal",
    "cut off": "head -c -100 ql.db-wal > copy.db-wal",
    "not a write-ahead log": "cp ql.db copy.db-wal",
  };
  for (const [fault, script] of Object.entries(faults)) {
    await home.sh(`cd import; ${script}`);
    const said = await home.fails(line, 2, "invalid_input");
    assert.match(said, new RegExp(`-wal file is ${fault}\\..*--closed-cleanly`));
  }
  await home.sh("cp import/ql.db-wal import/copy.db-wal");
  await home.ok(line);
  assert.deepEqual(await home.verdictsOf({ kept: tokens[0], revoked: tokens[1] }), {
    kept: 0,
    revoked: 1,
  });

  source.db.close();
  await home.ok(`${source.line} --closed-cleanly`);
  await home.fails(source.line, 2, "invalid_input");
  await home.sh("rm -f import/ql.db-*");
  using db = new DatabaseSync(home.path("import/ql.db"));
  db.exec("PRAGMA journal_mode = DELETE");
  await home.ok(source.line);
});

Deno.test("a large database is checked whole, and then applied in several transactions", async () => {
  const home = await Home.init();
  using source = new QingLong(home);
  source.key("legacy-v1", "active");
  source.db.exec("BEGIN");
  const tokens = range(2500).map((i) => source.add(`${i}`.padStart(4, "0")));
  source.db.exec("COMMIT");
  const { credentialId } = await home.issue();
  source.add(credentialId);
  assert.match(await home.fails(source.line, 3, "conflict"), /is taken here/);
  assert.equal(await home.value("SELECT count(*) FROM credentials"), "1");

  source.db.prepare("DELETE FROM QingLong3ApiCredentials WHERE credential_id = ?").run(
    credentialId,
  );
  const line = `${source.line} --keyring import/ql --mutation m`;
  const first = await home.ok(line);
  assert.equal(first.imported, 2500);
  assert.deepEqual(await verdicts(home, [tokens[0], tokens.at(-1)]), [
    0,
    0,
  ]);
  assert.deepEqual(await home.ok(line), { ...first, status: "existing" });
  const moments = "SELECT count(DISTINCT at) FROM audit WHERE action = 'credential.import'";
  assert.equal(await home.value(moments), "3");
});

/** What a restore leaves of a credential whose token is in no backup. */
const loseToken = (home, id, state) =>
  home.value(
    `INSERT INTO credential_versions (credential_id, version, state, scheme, subject, key_id,
      digest, scopes, not_before, expires_at, created_at)
    SELECT credential_id, version + 1, '${state}', scheme, subject, key_id, '', '', 0, expires_at, 0
    FROM credentials WHERE credential_id = '${id}'`,
  );

Deno.test("after a restore, an import gives back a lost digest, and revives and proves nothing by a revoked stub", async () => {
  const home = await Home.init();
  using source = new QingLong(home);
  source.key("legacy-v1", "active");
  const ids = ["rotatedLater", "revokedLater", "stub"];
  for (const id of ids) source.add(id);
  await home.ok(`${source.line} --keyring import/ql`);
  const tokens = Object.fromEntries(ids.map((id) => [id, source.add(id, { version: 2 })]));
  for (const id of ids) await loseToken(home, id, id === "stub" ? "revoked" : "active");
  assert.equal((await home.ok(source.line)).imported, 2);
  assert.equal((await home.ok(source.line)).status, "existing");
  assert.deepEqual(await home.verdictsOf(tokens), { rotatedLater: 0, revokedLater: 0, stub: 1 });

  tokens.replacement = source.add("rotatedLater", { version: 3 });
  source.add("revokedLater", { version: 3, state: "revoked" });
  await home.ok(source.line);
  assert.deepEqual(await home.verdictsOf(tokens), {
    rotatedLater: 1,
    revokedLater: 1,
    stub: 1,
    replacement: 0,
  });

  using other = new QingLong(home, { name: "other" });
  other.key("legacy-v1", "active");
  for (const id of ["stub", "new"]) other.add(id);
  assert.match(await home.fails(other.line, 3, "conflict"), /legacy-v1 is taken/);
});
