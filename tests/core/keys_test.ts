import assert from "node:assert/strict";
import { createHash, createHmac } from "node:crypto";
import { Home, onEdge } from "../kit/home.ts";
import { range, testWith } from "../kit/process.ts";
import { QingLong } from "../kit/qinglong.ts";
import { findingsOf, follow, mend, tamper } from "../kit/rollover.ts";

Deno.test("init makes one active pepper and an independent, private backup of it", async () => {
  const home = await Home.init();
  const file = `${home.firstKey}.pepper`;
  assert.deepEqual(home.list("keyring"), [file]);
  assert.deepEqual(home.list("backup"), [file]);
  const [original, copy] = ["keyring", "backup"].map((folder) =>
    Deno.statSync(home.path(`${folder}/${file}`))
  );
  assert.notEqual(original.ino, copy.ino);
  assert.equal(original.mode & 0o777, 0o600);
  assert.equal(copy.mode & 0o777, 0o600);
  assert.equal(original.size, 32);
  assert.equal(await home.sh("stat -c %a */ | uniq"), "700\n");

  const material = Deno.readFileSync(home.path(`keyring/${file}`));
  assert.deepEqual(Deno.readFileSync(home.path(`backup/${file}`)), material);
  const { keys: [key] } = await home.ok("key list");
  assert.equal(key.state, "active");
  assert.equal(key.generation, 1);
  assert.equal(key.length, 32);
  assert.equal(
    key.digest,
    createHash("sha256").update("peppermill.key.v1\0").update(material).digest("hex"),
  );
});

onEdge("the database holds an HMAC of each token, and neither token nor pepper", async () => {
  const home = await Home.init();
  const { token } = await home.issue();
  const material = Deno.readFileSync(home.path(`keyring/${home.firstKey}.pepper`));
  const stored = Deno.readFileSync(home.path("state/peppermill.db")).toHex();
  const hex = (text) => new TextEncoder().encode(text).toHex();
  assert.ok(
    stored.includes(hex(createHmac("sha256", material).update(token.slice(0, -6)).digest("hex"))),
  );
  for (const secret of [material.toHex(), hex(material.toHex()), hex(token.slice(23, 66))]) {
    assert.ok(!stored.includes(secret));
  }
});

Deno.test("init again changes nothing", async () => {
  const home = await Home.init();
  const before = await home.fingerprint();
  const again = await home.ok("init");
  assert.equal(again.status, "existing");
  assert.equal(again.keyId, home.firstKey);
  assert.equal(await home.fingerprint(), before);
});

onEdge("in an empty folder every command names init, and creates nothing", async () => {
  const home = new Home();
  const lines = [
    "key list",
    "key rotate",
    "credential issue --subject user:a",
    "credential verify",
    "status",
    "backup",
    "rollover resume",
    "gc key k1",
  ];
  for (const line of lines) {
    assert.match(await home.fails(line, 4, "not_initialized", "x".repeat(40)), /peppermill init/);
  }
  await assert.rejects(home.gate(), /peppermill init/);
  assert.deepEqual(home.list(), []);
});

Deno.test("after a rotation new tokens use the new pepper, and old ones keep theirs", async () => {
  const home = await Home.init();
  const old = await home.issue();
  const rotated = await home.ok("key rotate --mutation r1");
  assert.equal(rotated.status, "created");
  assert.equal(rotated.generation, 2);
  const fresh = await home.issue();
  assert.equal((await home.ok("credential verify", old.token)).keyId, home.firstKey);
  assert.equal((await home.ok("credential verify", fresh.token)).keyId, rotated.keyId);
  assert.deepEqual(await home.ok("key rotate --mutation r1"), { ...rotated, status: "existing" });
  assert.deepEqual(await home.states(), ["retired", "active"]);
  assert.deepEqual(
    home.list("keyring"),
    [home.firstKey, rotated.keyId].map((id) => `${id}.pepper`).sort(),
  );
});

Deno.test("a staged pepper is not used until it is activated, by compare-and-swap", async () => {
  const home = await Home.init();
  await home.fails("key activate", 1, "wrong_state");
  const { keyId } = await home.ok("key stage");
  assert.equal((await home.ok("key stage")).keyId, keyId);
  assert.equal((await home.issue()).keyId, home.firstKey);

  await home.fails("key activate --expect-generation 2", 3, "conflict");
  await home.fails("key activate --expect-key other", 3, "conflict");
  await home.sh(`mv backup/${keyId}.pepper aside`);
  await home.fails("key activate", 4, "key_unavailable");
  await home.sh(`ln keyring/${keyId}.pepper backup/`);
  assert.match(await home.fails("key activate", 4, "unsafe_file"), /own file/);
  await home.sh(`mv aside backup/${keyId}.pepper`);

  await home.ok(`key activate ${keyId} --expect-generation 1 --expect-key ${home.firstKey}`);
  assert.equal((await home.issue()).keyId, keyId);
  await home.fails(`key activate ${home.firstKey}`, 1, "wrong_state");
});

Deno.test("key rotate finishes a rotation that stopped after staging", async () => {
  const home = await Home.init();
  const { keyId } = await home.ok("key stage");
  assert.equal((await home.ok("key rotate")).keyId, keyId);
  assert.equal(home.list("keyring").length, 2);
});

Deno.test("a temporary file left by a crash blocks nothing, and harms no pepper", async () => {
  const home = await Home.init();
  const { token } = await home.issue();
  await home.sh("ln keyring/*.pepper keyring/.incoming; echo half > backup/.incoming");
  await home.ok("key rotate");
  assert.equal(home.list("keyring").length, 2);
  assert.equal(home.list("backup").length, 2);
  assert.equal(await home.verdict(token), 0);
});

Deno.test("a file that merely lies in the keyring is never adopted", async () => {
  const home = await Home.init();
  await home.sh("umask 077; head -c 32 /dev/urandom > keyring/stray.pepper");
  assert.notEqual((await home.ok("key rotate")).keyId, "stray");
  await home.fails("key activate stray", 1, "not_found");
});

Deno.test("a ninth pepper is refused, with the way out", async () => {
  const home = await Home.init();
  for (const _ of range(7)) await home.ok("key rotate");
  const before = await home.fingerprint();
  for (const line of ["key rotate", "key stage"]) {
    assert.match(
      await home.fails(line, 1, "keyring_full"),
      new RegExp(`${home.programs.admin} rollover start --key.*${home.programs.gc} key`),
    );
  }
  assert.equal(await home.fingerprint(), before);
});

Deno.test("a pepper file is refused for its mode, its type, its size or its content", async () => {
  const cases = [
    ["chmod 644 $f", "unsafe_file", /chmod 600/],
    ["chmod 755 keyring", "unsafe_file", /chmod 700/],
    ["ln -sf ../backup/${f#*/} $f", "unsafe_file", /not a plain file/],
    ["rm $f; mkfifo -m 600 $f", "unsafe_file", /not a plain file/],
    ["echo >> $f", "key_unavailable", /not what the catalog recorded/],
    ["head -c 32 /dev/urandom > $f", "key_unavailable", /not what the catalog recorded/],
    ["rm -r keyring", "key_unavailable", /missing.*key restore/],
  ];
  for (const [damage, code, message] of cases) {
    const home = await Home.init();
    const { token } = await home.issue();
    await home.sh(`f=keyring/${home.firstKey}.pepper; ${damage}`);
    assert.match(await home.fails("credential issue --subject user:b", 4, code), message);
    assert.match(await home.fails("credential verify", 4, code, token), message);
  }
});

testWith(["root"], "a pepper file of another owner is refused", async () => {
  const home = await Home.init();
  await home.sh("chown 1001 keyring/*");
  assert.match(
    await home.fails("credential issue --subject user:b", 4, "unsafe_file"),
    /user 1001/,
  );
});

/** Leaves what a rotation leaves that is cut off after it has reserved an ID. */
async function reserve(home, keyId, files) {
  await tamper(home, `INSERT INTO key_reservations VALUES ('${keyId}')`);
  await home.sh(`umask 077; f=${keyId}.pepper; ${files}`);
}

Deno.test("a rotation that was cut off adopts only a sound file, and succeeds either way", async () => {
  const home = await Home.init();
  const spoilt = [
    "touch keyring/$f",
    "head -c 31 /dev/urandom > backup/$f",
    "head -c 32 /dev/zero | tee keyring/$f > backup/$f",
    "head -c 32 /dev/urandom > keyring/$f; head -c 32 /dev/urandom > backup/$f",
  ];
  await reserve(home, "sound", "head -c 32 /dev/urandom > backup/$f");
  await mend(home, "rotation_interrupted");
  assert.equal((await home.issue()).keyId, "sound");
  for (const [i, files] of spoilt.entries()) {
    await reserve(home, `bad${i}`, files);
    const { keyId } = await home.ok("key rotate");
    assert.equal(keyId[0], "k");
    assert.equal(Deno.statSync(home.path(`keyring/${keyId}.pepper`)).size, 32);
  }
  const advised = await Array.fromAsync(spoilt, () => follow(home, "key_orphaned"));
  assert.deepEqual(advised.flat().sort(), spoilt.map((_, i) => `discard bad${i}`));
  assert.equal((await home.report("status")).exit, 0);
});

/** Makes a pepper of the catalog an empty file, as an earlier release could. */
async function makeEmpty(home, keyId) {
  const digest = createHash("sha256").update("peppermill.key.v1\0").digest("hex");
  await tamper(home, `UPDATE keys SET digest = '${digest}' WHERE key_id = '${keyId}'`);
  await home.sh(`truncate -s 0 {keyring,backup}/${keyId}.pepper`);
}

Deno.test("an empty pepper that is active goes on verifying, and status has it rotated and drained", async () => {
  const home = await Home.init();
  await makeEmpty(home, home.firstKey);
  const { token } = await home.issue();
  assert.deepEqual(await follow(home, "key_weak"), [
    "key rotate",
    `rollover start --key ${home.firstKey}`,
  ]);
  await using gate = await home.gate();
  assert.equal(await gate.status(token), 200);
  const [{ rolloverId, path }] = (await home.ok("rollover list")).rollovers;
  await home.ok(`rollover ack ${rolloverId}`, home.read(path));
  await home.ok(`rollover complete ${rolloverId}`);
  assert.deepEqual(await findingsOf(home, "key_weak"), []);
});

Deno.test("an empty pepper that is staged never becomes active", async () => {
  const home = await Home.init();
  const { keyId } = await home.ok("key stage");
  await makeEmpty(home, keyId);
  assert.match(await home.fails(`key activate ${keyId}`, 1, "wrong_state"), /empty or all zero/);
  assert.notEqual((await home.ok("key rotate")).keyId, keyId);
  assert.deepEqual(await mend(home, "key_weak"), [`discard ${keyId}`]);
});

Deno.test("no pepper is made or bound while the backup device is not mounted", async () => {
  const home = await Home.init();
  using source = new QingLong(home, { old: true });
  const file = source.key("legacy-v1");
  const token = source.add("owner");
  source.db.close();
  await home.ok(`${source.line} --closed-cleanly`);
  await home.sh("mv backup device; mkdir -m 700 backup");
  const before = await home.fingerprint("keyring backup");
  for (const line of ["key rotate", "key stage", `key bind legacy-v1 --file ${file}`]) {
    assert.match(await home.fails(line, 4, "key_unavailable", token), /Mount.*key restore/);
  }
  // Nor does a rotation that had already reserved its ID go on.
  await reserve(home, "next", "true");
  await home.fails("key rotate", 4, "key_unavailable");
  assert.equal(await home.fingerprint("keyring backup"), before);
  assert.match((await findingsOf(home, "key_unavailable"))[0].fix, /^Mount/);

  await home.sh("rmdir backup; mv device backup");
  await home.ok("key rotate");
  await home.sh("rm -r backup");
  await home.ok("key restore");
  await home.ok("key rotate");
});

Deno.test("an ID that was reserved before a backup never names a second pepper after its restore", async () => {
  const home = await Home.init();
  await reserve(home, "early", "true");
  const copy = await home.backUp();
  const { keyId: first } = await home.ok("key rotate");
  await home.sh(`rm {keyring,backup}/${first}.pepper`);
  await home.goBack(copy);
  assert.notEqual((await home.ok("key rotate")).keyId, first);
});
