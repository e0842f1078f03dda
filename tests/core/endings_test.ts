// What was ended stays ended, whatever is restored.
import assert from "node:assert/strict";
import { openCredentials } from "../../src/library/credentials.ts";
import { buildReleased, Home, onEdge } from "../kit/home.ts";
import { range, until } from "../kit/process.ts";
import { QingLong } from "../kit/qinglong.ts";

const users = (home, ...names) =>
  home.issueMany(names.map((name) => ({ subject: `user:${name}` })));
const journalOf = (home) => `backup/endings/${home.list("backup/endings")[0]}`;
const follow = (home, command) => home.ok(command.replace(/^\S+ /, ""));

Deno.test("a restore keeps what was revoked, rotated and disabled, and names who needs a token", async () => {
  const home = await Home.init();
  const [kept, revoked, rotated, off, back, on] = await users(home, ..."abcdef");
  await home.ok("identity disable user:f");
  const copy = await home.backUp();
  await home.ok(`credential revoke ${revoked.credentialId}`);
  const second = await home.ok(`credential rotate ${rotated.credentialId}`);
  for (const change of ["disable user:d", "disable user:e", "enable user:e", "enable user:f"]) {
    await home.ok(`identity ${change}`);
  }
  const later = await home.issue();
  const used = (await home.lines("audit list --all")).at(-1).seq;
  const journal = home.read(journalOf(home));
  const digests = (await home.value("SELECT digest FROM credential_versions")).split("\n");
  assert.ok([second.token.slice(23), ...digests].every((secret) => !journal.includes(secret)));
  await using gate = await home.gate();

  const restored = await home.goBack(copy);
  const tokens = { kept, revoked, rotated, second, off, back, on, later };
  const refused = { revoked: 401, rotated: 401, second: 401, off: 401, later: 401 };
  const expected = { kept: 200, back: 200, on: 200, ...refused };
  assert.deepEqual(await gate.statusesOf(tokens), expected);
  const [{ fix, ...holder }, ...others] = restored.needNewToken;
  assert.deepEqual({ holder, others }, {
    holder: { subject: "user:c", credentialId: rotated.credentialId },
    others: [],
  });
  const events = await home.lines("audit list --all --action credential.revoke");
  assert.ok(events[0].seq > used, "an audit number must never be used twice");

  const { findings: [finding] } = await home.report("status");
  assert.equal(finding.code, "token_lost");
  assert.equal(finding.fix.includes(fix), true);
  const fresh = home.read((await follow(home, fix)).path);
  assert.equal((await home.report("status")).exit, 0);

  // The journal can be made anew from the restored database, and still has all of it.
  await home.sh("rm -r backup");
  await home.ok("key restore");
  await home.goBack(copy);
  assert.deepEqual(await gate.statusesOf({ ...tokens, fresh }), { ...expected, fresh: 401 });
});

Deno.test("restoring an older backup first, and then a newer one, loses no ending and no token", async () => {
  const home = await Home.init();
  const [rotated] = await users(home, "a");
  const older = await home.backUp();
  const second = await home.ok(`credential rotate ${rotated.credentialId}`);
  const [revoked, sweptUp, kept] = await users(home, "b", "c", "d");
  const newer = await home.backUp();
  await home.ok(`credential revoke ${revoked.credentialId}`);

  await home.goBack(older);
  await users(home, "c");
  await home.ok("credential revoke --subject user:c");
  assert.deepEqual((await home.goBack(newer)).needNewToken, []);
  await using gate = await home.gate();
  assert.deepEqual(await gate.statusesOf({ rotated, second, revoked, sweptUp, kept }), {
    rotated: 401,
    second: 200,
    revoked: 401,
    sweptUp: 401,
    kept: 200,
  });
});

Deno.test("rollovers that went on after the backup are neither undone nor taken for broken", async () => {
  const home = await Home.init();
  const [early, late] = await users(home, "early", "late");
  async function finish({ rolloverId, path }) {
    const token = home.read(path);
    await home.ok(`rollover ack ${rolloverId}`, token);
    await home.ok(`rollover complete ${rolloverId}`);
    return token;
  }
  const open = await home.ok(`rollover start ${early.credentialId}`);
  const copy = await home.backUp();
  const known = await finish(open);
  const started = await home.ok(`rollover start ${late.credentialId}`);
  const lost = await finish(started);

  const { needNewToken } = await home.goBack(copy);
  assert.deepEqual(needNewToken.map((one) => one.credentialId), [started.credentialId]);
  assert.equal((await home.ok(`rollover show ${open.rolloverId}`)).state, "completed");
  const replacement = await finish(await follow(home, needNewToken[0].fix));
  await using gate = await home.gate();
  assert.deepEqual(await gate.statusesOf({ early, known, late, lost, replacement }), {
    early: 401,
    known: 200,
    late: 401,
    lost: 401,
    replacement: 200,
  });
});

Deno.test("a token that was imported and revoked after the backup is not revived by importing it again", async () => {
  const home = await Home.init();
  const copy = await home.backUp();
  const keys = ["sk_example_0123456789abcdef", "sk_example_fedcba9876543210"];
  const table = `subject,key,scopes\nuser:a,${keys[0]},read\nuser:b,${keys[1]},read\n`;
  await home.ok("import keys", table);
  await home.ok("credential revoke --subject user:a");
  await home.goBack(copy);
  assert.equal((await home.ok("import keys", table)).imported, 1);
  assert.equal(await home.verdict(keys[0]), 1);
  assert.equal(await home.verdict(keys[1]), 0);
});

Deno.test("a pepper that was rotated out does not become active again", async () => {
  const home = await Home.init();
  const { token } = await home.issue();
  const copy = await home.backUp();
  const { keyId } = await home.ok("key rotate");
  assert.deepEqual((await home.goBack(copy)).unknownKeys, []);
  assert.equal((await home.issue()).keyId, keyId);
  assert.equal(await home.verdict(token), 0);
});

Deno.test("with the backup device away an ending commits, its caller is told, and the next command catches up", async () => {
  const home = await Home.init();
  const [first, second] = await users(home, "a", "b");
  const copy = await home.backUp();
  const unmount = () => home.sh("mv backup device; mkdir -m 700 backup");
  const mount = () => home.sh("rmdir backup; mv device backup");

  await unmount();
  assert.equal((await home.issue()).warning, undefined);
  assert.match(
    (await home.ok(`credential revoke ${first.credentialId}`)).warning,
    /journal.*Mount/,
  );
  const { code, stderr } = await home.run("identity disable user:b");
  assert.equal(code, 0);
  assert.equal(/^warning: .*journal/.test(stderr), true);
  assert.ok((await home.report("status")).findings.some(({ code }) => code === "journal_behind"));
  await mount();
  await home.ok("key list");
  await home.goBack(copy);
  assert.equal(await home.verdict(first.token), 1);
  assert.equal(await home.verdict(second.token), 1);

  // This time the database is lost before any command could catch up.
  await unmount();
  await home.ok("identity enable user:b");
  await mount();
  const said = await home.fails("restore", 1, "period_unknown", await home.loseFor(copy));
  assert.match(said, /is not whole.* from \d{4}\S+ to \d{4}\S+.*--accept-gap/);
  assert.equal((await home.ok("restore --accept-gap", copy)).unknownPeriods.length, 1);
  // The next restore of that backup is just as blind.
  await home.fails("restore", 1, "period_unknown", await home.loseFor(copy));
});

Deno.test("a journal that is missing, cut short, or lacks or has changed a line needs the flag", async () => {
  const home = await Home.init();
  const held = await users(home, "a", "b", "c");
  const copy = await home.backUp();
  for (const { credentialId } of held) await home.ok(`credential revoke ${credentialId}`);
  const journal = journalOf(home);
  await home.sh(`cp ${journal} whole`);
  const input = await home.loseFor(copy);
  for (
    const harm of [
      "rm",
      ": >",
      "sed -i '$d'",
      "sed -i 4d",
      "sed -i 's/user:b/user:x/'",
      "truncate -s -9",
    ]
  ) {
    await home.sh(`${harm} ${journal}`);
    assert.match(await home.fails("restore", 1, "period_unknown", input), /from \d{4}/, harm);
    await home.sh(`install -m 600 whole ${journal}`);
  }
  await home.sh(`sed -i 4d ${journal}`);
  await home.ok("restore --accept-gap", input);
  assert.deepEqual(
    await home.verdictsOf({ beforeGap: held[0], inGap: held[1], afterGap: held[2] }),
    { beforeGap: 1, inGap: 0, afterGap: 1 },
  );
});

Deno.test("with the keyring lost as well, a restore goes on, and says where the journal ends", async () => {
  const home = await Home.init();
  const [kept, revoked] = await users(home, "a", "b");
  const copy = await home.backUp();
  await home.ok(`credential revoke ${revoked.credentialId}`);
  const [{ at }] = (await home.ok("audit list --reverse --limit 1")).events;
  await home.sh("rm -r keyring");
  assert.equal((await home.goBack(copy)).unconfirmedAfter, at);
  await home.ok("key restore");
  assert.equal(await home.verdict(kept.token), 0);
  assert.equal(await home.verdict(revoked.token), 1);
});

Deno.test("status mends a damaged journal from the database", async () => {
  const home = await Home.init();
  const held = await users(home, "a", "b");
  const copy = await home.backUp();
  for (const { credentialId } of held) await home.ok(`credential revoke ${credentialId}`);
  await home.sh(`sed -i 3d ${journalOf(home)}`);
  assert.equal((await home.report("status")).exit, 0);
  await home.goBack(copy);
  assert.equal(await home.verdict(held[0].token), 1);
});

Deno.test("after a restore, a new credential inherits no rate count and no last use", async () => {
  const home = await Home.init();
  const copy = await home.backUp();
  const lost = await home.issue("--rate 1/h");
  const gate = await home.gate();
  assert.equal(await gate.status(lost.token), 200);
  assert.equal(await gate.status(lost.token), 429);
  await home.goBack(copy);
  const heir = await home.issue("--rate 1/h");
  await gate.stop();
  assert.equal((await home.ok(`credential show ${heir.credentialId}`)).lastUsedAt, null);

  await using running = await home.gate();
  assert.equal(await running.status(heir.token), 200);
  await home.goBack(copy);
  const next = await home.issue("--rate 1/h");
  assert.equal(await running.status(next.token), 200);
  assert.equal(await running.status(next.token), 429);
});

onEdge("the journal stays small however often the same things are ended", async () => {
  const home = await Home.init();
  const { credentialId } = await home.issue();
  const copy = await home.backUp();
  let token;
  {
    using credentials = openCredentials(home.dir);
    for (const _ of range(1200)) {
      ({ token } = await credentials.rotate(credentialId));
      await credentials.disable("user:alice");
      await credentials.enable("user:alice");
    }
  }
  assert.ok(Deno.statSync(home.path(journalOf(home))).size < 257 * 1024);
  assert.equal((await home.goBack(copy)).needNewToken.length, 1);
  assert.equal(await home.verdict(token), 1);
});

onEdge(
  "a library handle follows the database through a restore, and tells of a journal that is behind",
  async () => {
    const home = await Home.init();
    const [first, second] = await users(home, "a", "b");
    using credentials = openCredentials(home.dir);
    await credentials.issue({ subject: "user:c" });
    await home.sh("peppermill backup > copy; mv state old");
    await assert.rejects(credentials.revoke(first.credentialId), { code: "not_initialized" });
    await home.sh("peppermill restore < copy");
    assert.equal((await credentials.revoke(first.credentialId)).warning, undefined);
    assert.equal(await home.verdict(first.token), 1);
    await home.sh("mv backup device");
    assert.match((await credentials.revoke(second.credentialId)).warning, /journal/);
  },
);

onEdge(
  "an older database that is put back by hand is noticed, shut, and restored in place",
  async () => {
    const home = await Home.init();
    const [kept, revoked, meanwhile, off] = await users(home, "a", "b", "c", "d");
    await home.ok("identity disable user:d");
    await home.sh("cp -a state older");
    await home.ok(`credential revoke ${revoked.credentialId}`);
    await home.ok("identity enable user:d");
    await home.sh("rm -r state; mv older state");

    const { exit, findings } = await home.report("status");
    assert.equal(exit, 4);
    assert.deepEqual(findings.map(({ code }) => code), ["restore_needed"]);
    await using gate = await home.gate();
    assert.equal(await gate.status(revoked.token), 503);
    for (const line of ["credential issue --subject user:e", "backup"]) {
      await home.fails(line, 4, "restore_needed");
    }
    await home.ok(`credential revoke ${meanwhile.credentialId}`);
    await home.ok("identity disable user:d");
    await home.sh(/`([^`]+)`/.exec(findings[0].fix)[1]);
    assert.deepEqual(await gate.statusesOf({ kept, revoked, meanwhile, off }), {
      kept: 200,
      revoked: 401,
      meanwhile: 401,
      off: 401,
    });
  },
);

onEdge(
  "a backup from 0.1.0 restores as it did, and keeps endings once the home has a journal",
  async () => {
    const old = await Home.init({ bin: buildReleased(1, ["peppermill"]) });
    const [before, after] = await users(old, "a", "b");
    const copy = await old.backUp();
    await old.ok(`credential revoke ${before.credentialId}`);
    const home = new Home({ dir: old.dir });
    await home.sh("cp -a . ../$(basename $PWD).twin");
    assert.match((await home.goBack(copy)).hint, /no journal.*work again/);
    assert.equal(await home.verdict(before.token), 0);

    const twin = new Home({ dir: `${old.dir}.twin` });
    await twin.ok(`credential revoke ${after.credentialId}`);
    await twin.goBack(copy);
    assert.equal(await twin.verdict(before.token), 1);
    assert.equal(await twin.verdict(after.token), 1);
    await twin.sh("rm -r backup/endings");
    await twin.fails("restore", 1, "period_unknown", await twin.loseFor(copy));
  },
);

onEdge(
  "revoking and disabling go through whatever the file modes, and the gate goes on",
  async () => {
    for (
      const loosen of [
        "chmod 755 state",
        "chmod 644 state/*",
        "chmod -R go+rX state backup",
        "chmod 400 state/*",
      ]
    ) {
      const home = await Home.init();
      const [kept, revoked, off] = await users(home, "a", "b", "c");
      await using gate = await home.gate();
      assert.equal(await gate.status(revoked.token), 200);
      for (const line of [`credential revoke ${revoked.credentialId}`, "identity disable user:c"]) {
        await home.sh(loosen);
        assert.equal((await home.ok(line)).warning, undefined, loosen);
      }
      assert.deepEqual(await gate.statusesOf({ kept, revoked, off }), {
        kept: 200,
        revoked: 401,
        off: 401,
      }, loosen);
    }
  },
);

onEdge("an ending commits, and is reported, while another process holds the journal", async () => {
  const home = await Home.init();
  const { token, credentialId } = await home.issue();
  await using gate = await home.gate();
  using folder = Deno.openSync(home.path("backup/endings"));
  folder.lockSync(true);
  const revoking = home.ok(`credential revoke ${credentialId}`);
  await until(async () => await gate.status(token) === 401);
  assert.match((await revoking).warning, /held the lock/);
});

Deno.test("a QingLong token that a later import replaced does not come back", async () => {
  const home = await Home.init();
  using source = new QingLong(home);
  source.key("legacy-v1", "active");
  const first = source.add("owner");
  await home.ok(`${source.line} --keyring import/ql`);
  const copy = await home.backUp();
  const second = source.add("owner", { version: 2 });
  await home.ok(source.line);
  await home.goBack(copy);
  assert.equal(await home.verdict(first), 1);
  assert.equal(await home.verdict(second), 1);
  await home.ok(source.line);
  assert.equal(await home.verdict(first), 1);
  assert.equal(await home.verdict(second), 0);
});

Deno.test("a backup from the middle of an import restores, and a token that was revoked since stays so", async () => {
  const home = await Home.init();
  const keyOf = (i) => `sk_example_${i}_q7Rw2mZk9Lp4Vt8c`;
  const table = `subject,key\n${range(12_000).map((i) => `user:${i},${keyOf(i)}\n`).join("")}`;
  const [program, ...args] = home.argv("import keys");
  const importing = new Deno.Command(program, {
    args,
    ...await home.place(),
    stdin: "piped",
    stdout: "null",
  }).spawn();
  const pipe = importing.stdin.getWriter();
  await pipe.write(new TextEncoder().encode(table));
  await until(async () => await home.value("SELECT count(*) FROM credentials") !== "0");
  const copy = await home.backUp();
  await pipe.close();
  assert.ok((await importing.status).success);
  await home.ok("credential revoke --subject user:0");

  await home.goBack(copy);
  assert.equal(await home.verdict(keyOf(0)), 1);
  assert.equal(await home.verdict(keyOf(1)), 1);
  assert.equal((await home.ok("import keys", table.split("\n", 3).join("\n"))).imported, 1);
  assert.equal(await home.verdict(keyOf(0)), 1);
  assert.equal(await home.verdict(keyOf(1)), 0);
});

Deno.test("a token that two histories imported under different IDs stays revoked in both", async () => {
  const home = await Home.init();
  const key = "sk_example_0123456789abcdef";
  const [table, empty] = [`subject,key\nuser:a,${key}\n`, await home.backUp()];
  await home.ok("import keys", table);
  const first = await home.backUp();
  await home.goBack(empty);
  await home.ok("import keys", table);
  await home.ok(`credential revoke ${(await home.ok("credential verify", key)).credentialId}`);
  for (const _ of range(2)) {
    await home.goBack(first);
    assert.equal(await home.verdict(key), 1);
  }
});
