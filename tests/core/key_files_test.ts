import assert from "node:assert/strict";
import { Home, onEdge } from "../kit/home.ts";
import { range } from "../kit/process.ts";

Deno.test("a lost keyring comes back from the backup, and a lost backup from the keyring", async () => {
  const home = await Home.init();
  const { token } = await home.issue();
  await home.ok("key rotate");
  const before = await home.fingerprint("keyring backup");
  for (const folder of ["keyring", "backup"]) {
    await home.sh(`rm -r ${folder}`);
    const { keys } = await home.ok("key restore");
    assert.deepEqual(keys.map(({ restoredTo }) => restoredTo), [folder, folder]);
    assert.equal(await home.fingerprint("keyring backup"), before);
  }
  assert.equal((await home.ok(`key restore ${home.firstKey}`)).status, "existing");
  assert.equal((await home.actions("--action key.restore")).length, 4);
  assert.equal(await home.verdict(token), 0);
});

Deno.test("key restore replaces no file, and copies none that differs from the catalog", async () => {
  const home = await Home.init();
  const { keyId } = await home.ok("key rotate");
  const file = `${home.firstKey}.pepper`;
  await home.sh(`head -c 32 /dev/zero > keyring/${file}; rm keyring/${keyId}.pepper`);
  const { exit, keys, failed } = await home.report("key restore");
  assert.equal(exit, 4);
  assert.deepEqual(keys.map((key) => key.keyId), [keyId]);
  assert.deepEqual(failed.map(({ id }) => id), [
    home.firstKey,
  ]);
  assert.match(failed[0].hint, /Move the file away/);

  await home.sh(`cmp keyring/${file} <(head -c 32 /dev/zero); mv keyring/${file} backup/`);
  await home.fails(`key restore ${home.firstKey}`, 4, "key_unavailable");
  assert.deepEqual(home.list("keyring"), [`${keyId}.pepper`]);
});

Deno.test("with both copies of the active pepper gone, its credentials can still be replaced", async () => {
  const home = await Home.init();
  const dead = await home.issue("--scope admin");
  const lost = home.firstKey;
  await home.sh("rm -r keyring backup");
  assert.match(
    await home.fails(`key restore ${lost}`, 4, "key_unavailable"),
    /key rotate.*rollover start --key/,
  );
  await home.ok("key rotate");
  assert.equal(
    (await home.ok(`credential list --key ${lost}`)).credentials[0].credentialId,
    dead.credentialId,
  );
  await home.fails(`gc discard ${lost} --lost`, 1, "key_in_use");

  const { rollovers: [{ rolloverId, path }] } = await home.ok(`rollover start --key ${lost}`);
  const token = home.read(path);
  await home.ok(`rollover ack ${rolloverId}`, token);
  await home.ok(`rollover complete ${rolloverId}`);
  await home.ok("credential verify --scope admin", token);
  await home.fails(`gc discard ${lost}`, 1, "key_in_use");
  await home.ok(`gc discard ${lost} --lost`);
  assert.equal(await home.verdict(dead.token), 1);
  assert.equal((await home.report("status")).exit, 0);
});

Deno.test("discard removes staged and orphaned material, with an audit event, and nothing else", async () => {
  const home = await Home.init();
  const active = (await home.ok("key rotate")).keyId;
  const staged = (await home.ok("key stage")).keyId;
  await home.sh("umask 077; head -c 32 /dev/urandom > backup/stray.pepper");
  for (const line of [active, home.firstKey, `${home.firstKey} --lost`]) {
    await home.fails(`gc discard ${line}`, 1, "key_in_use");
  }
  await home.fails("gc discard nothing", 1, "not_found");
  for (const keyId of [staged, "stray"]) {
    assert.equal((await home.ok(`gc discard ${keyId}`)).status, "created");
    assert.deepEqual((await home.actions(`--key ${keyId}`)).slice(-2), [
      "key.discard.prepare",
      "key.discard.complete",
    ]);
  }
  assert.equal(home.list("keyring").length, 2);
  assert.equal(home.list("backup").length, 2);
  await home.fails(`key activate ${staged}`, 1, "wrong_state");
  assert.notEqual((await home.ok("key rotate")).keyId, staged);
});

onEdge("a backup taken under load restores, and says which moment it goes back to", async () => {
  const home = await Home.init();
  const [kept, revokedLater] = await home.issueMany(
    range(2000).map((i) => ({ subject: `user:${i}` })),
  );
  await using gate = await home.gate();
  const [{ bytes }] = await Promise.all([home.run("backup"), ...range(3).map(() => home.issue())]);
  assert.ok(
    !bytes.toHex().includes(
      Deno.readFileSync(home.path(`keyring/${home.firstKey}.pepper`)).toHex(),
    ),
  );
  const { keyId } = await home.ok("key rotate");
  const later = await home.issue();
  await home.ok(`credential revoke ${revokedLater.credentialId}`);

  await home.fails("restore", 3, "conflict", bytes);
  await home.sh("rm state/peppermill.db");
  assert.equal(await gate.status(kept.token), 503);
  assert.match(await home.fails("init", 4, "not_initialized"), /peppermill restore/);
  assert.match(await home.fails("restore", 3, "conflict", bytes), /peppermill.db-wal exists/);
  await home.sh("rm -r state");

  const restored = await home.ok("restore", bytes);
  assert.match(
    restored.hint,
    new RegExp(`back at ${restored.asOf}`),
  );
  assert.deepEqual(restored.unknownKeys, []);
  const { events } = await home.ok("audit list --reverse --limit 4");
  assert.equal(events[0].action, "database.restore");
  assert.equal(events[2].keyId, keyId);
  assert.equal(events[3].at, restored.asOf);
  assert.deepEqual(await gate.statusesOf({ kept, revokedLater, later }), {
    kept: 200,
    revokedLater: 401,
    later: 401,
  });
});

onEdge(
  "a gate that was idle while its database was replaced answers from the new one",
  async () => {
    const home = await Home.init();
    const { token, credentialId } = await home.issue();
    await using gate = await home.gate();
    assert.equal(await gate.status(token), 200);
    await home.sh("peppermill backup > copy; mv state old; peppermill restore < copy");
    await home.ok(`credential revoke ${credentialId}`);
    assert.equal(await gate.status(token), 401);
  },
);

onEdge(
  "restore refuses what is cut short, or belongs to other peppers, and leaves no database",
  async () => {
    const source = await Home.init();
    const { token } = await source.issue();
    const { bytes } = await source.run("backup");
    const home = new Home();
    for (
      const input of [
        "",
        "text",
        bytes.subarray(0, 8192),
        bytes.subarray(0, bytes.length - 4096),
        bytes.subarray(0, bytes.length - 1),
      ]
    ) {
      await home.fails("restore", 2, "invalid_input", input);
    }
    assert.match(
      await home.fails("restore", 4, "key_unavailable", bytes),
      new RegExp(`${source.firstKey}.*key restore`),
    );
    assert.deepEqual(home.list("state"), []);

    assert.deepEqual((await home.ok("restore --without-keys --accept-gap", bytes)).missingKeys, [
      source.firstKey,
    ]);
    assert.match(
      await home.fails("init", 4, "key_unavailable"),
      new RegExp(`key restore ${source.firstKey}`),
    );
    assert.deepEqual(home.list(), ["state"]);
    await home.sh(`cp -a ${source.path("backup")} .; peppermill key restore`);
    assert.equal(await home.verdict(token), 0);
  },
);

Deno.test("status names each trouble with a command that mends it, and exits accordingly", async () => {
  const cases = [
    ["rm keyring/*", 4, "key_unavailable"],
    ["chmod 644 keyring/*", 4, "unsafe_file"],
    ["chmod 755 keyring", 4, "unsafe_file"],
    ["rm backup/*.pepper", 1, "key_unavailable"],
    ["mkdir -m 755 outbox", 1, "unsafe_file"],
    ...Home.cluster
      ? []
      : [["mkdir -m 700 usage; install -m 644 /dev/null usage/last-used", 1, "unsafe_file"]],
    ["peppermill key stage", 1, "key_staged"],
    ["cp keyring/* keyring/stray.pepper", 1, "key_orphaned"],
    ["(umask 077; mkdir outbox; touch outbox/a.pending)", 1, "handover_interrupted"],
    [
      `id=$(peppermill credential issue --subject user:a | awk '/^credential/ { print $3 }')
      id=$(peppermill rollover start $id --overlap 0s | awk '/^rollover/ { print $3 }')
      peppermill rollover ack $id < outbox/*`,
      1,
      "rollover_due",
    ],
  ];
  for (const [trouble, exit, code] of cases) {
    const home = await Home.init();
    await home.sh(trouble.replaceAll("peppermill", home.programs.admin));
    const status = await home.report("status");
    assert.equal(status.exit, exit, trouble);
    assert.equal(status.findings[0].code, code, trouble);
    await home.sh(/`([^`]+)`/.exec(status.findings[0].fix)[1]);
    const mended = await home.report("status");
    assert.equal(mended.exit, 0, trouble);
    assert.deepEqual(mended.findings.map(({ code }) => code), [
      "backup_on_same_device",
    ], trouble);
  }

  const home = await Home.init();
  await home.issue("--expires 3d");
  assert.equal((await home.report("status --expiring 2d")).exit, 0);
  assert.equal((await home.report("status")).findings[0].code, "credentials_expiring");
  const { path } = await home.issue("--outbox");
  await home.sh(`chmod 644 ${path}`);
  assert.equal((await home.report("status")).findings[0].code, "unsafe_file");
  await home.sh(`rm ${path}`);
  assert.match(JSON.stringify(await home.report("status")), /token_gone.*rollover abort/);
  await home.sh("rm keyring/* backup/*.pepper");
  assert.equal((await home.report("status")).findings[0].code, "key_lost");
});
