import assert from "node:assert/strict";
import { Home } from "../kit/home.ts";
import { clockAt, range, testWith } from "../kit/process.ts";
import { mend } from "../kit/rollover.ts";

const test = (name, fn) => testWith(["faketime"], name, fn);

/** A home whose first pepper retired 40 days ago. `before` runs while it was still active, `after` just after. */
async function retired(before = () => {}, after = () => {}) {
  const past = await Home.init({ env: clockAt("-40d") });
  const made = await before(past);
  const active = (await past.ok("key rotate")).keyId;
  const later = await after(past, made);
  await past.at().ok("clock confirm");
  return { home: past.at(), key: past.firstKey, active, made, later };
}

const reasons = async (home, line) =>
  (await home.report(`${line} --dry-run`)).blockers.map(({ reason }) => reason.split(":")[0]);

test("a drained pepper is destroyed in both folders, which frees its slot for a new ID", async () => {
  const { home, key, made } = await retired((home) => home.issue("--expires 1d"));
  for (const _ of range(6)) await home.ok("key rotate");
  const { token } = await home.issue();
  const before = await home.fingerprint();
  assert.deepEqual(await home.report(`gc key ${key} --dry-run`), {
    exit: 0,
    status: "dry_run",
    keyId: key,
    ready: true,
    blockers: [],
  });
  assert.equal(await home.fingerprint(), before);

  const done = await home.ok(`gc key ${key} --mutation g`);
  assert.equal(done.status, "created");
  assert.equal(home.list("keyring").length, 7);
  assert.equal(home.list("backup").length, 7);
  assert.deepEqual(await home.ok(`gc key ${key} --mutation g`), { ...done, status: "existing" });
  await home.fails(`gc key ${key} --mutation g --keep-audit 31d`, 3, "mutation_conflict");
  await home.fails(`key restore ${key}`, 1, "wrong_state");
  assert.notEqual((await home.ok("key rotate")).keyId, key);
  assert.equal((await home.ok("key list --all")).keys[0].state, "destroyed");
  assert.equal(await home.verdict(made.token), 1);
  assert.equal(await home.verdict(token), 0);
});

test("a credential that is valid now, later, or once its subject is enabled, keeps its pepper", async () => {
  const holders = [
    (home) => home.issue(),
    (home) => home.issue("--not-before 2099-01-01"),
    (home) => home.issue().then(() => home.ok("identity disable user:alice")),
  ];
  for (const holder of holders) {
    const { home, key } = await retired(holder);
    assert.match(
      await home.fails(`gc key ${key}`, 1, "key_in_use"),
      /valid now or later: 1, until \d{4}.*rollover start --key/,
    );
    assert.equal(home.list("keyring").length, 2);
  }
});

test("an open rollover, an unretired pepper and each retention period block, and the dry run says until when", async () => {
  const { home, key, active, later: { rolloverId, digest } } = await retired(
    (home) => home.issue("--expires 5d"),
    (home, made) => home.ok(`rollover start ${made.credentialId} --expires 1y`),
  );
  const gc = `gc key ${key}`;
  assert.deepEqual(await reasons(home, gc), ["open rollovers"]);
  assert.deepEqual(await reasons(home, `gc key ${active}`), ["it is active, not retired"]);
  await home.fails(`gc key ${active}`, 1, "key_in_use");

  await home.ok(`rollover ack ${rolloverId} --digest ${digest}`);
  await home.ok(`rollover complete ${rolloverId}`);
  const { exit, blockers } = await home.report(`${gc} --keep-backup 50d --dry-run`);
  const daysUntil = (until) => Math.round((Date.parse(until) - Date.now()) / 86_400_000);
  assert.equal(exit, 1);
  assert.deepEqual(blockers.map(({ reason, until }) => ({ reason, days: daysUntil(until) })), [
    { reason: "retention of acknowledgements", days: 7 },
    { reason: "retention of audit", days: 30 },
    { reason: "retention of backup", days: 10 },
  ]);
  await home.at("+29d").fails(gc, 1, "key_in_use");
  for (
    const option of [
      "--keep-audit 29d",
      "--keep-backup 0s",
      "--keep-acknowledgements 6d",
      "--keep-audit 11y",
      "--now 2040-01-01",
    ]
  ) {
    await home.fails(`${gc} ${option}`, 2, "invalid_input");
  }
  await home.at("+31d").ok("clock confirm");
  await home.at("+31d").ok(gc);
});

test("a file that is missing without a prepare is never success, nor is an unsound active pepper", async () => {
  const { home, key, active } = await retired();
  await home.sh("cp -a keyring spare");
  const damages = [
    `rm keyring/${key}.pepper`,
    `rm backup/${key}.pepper`,
    `rm {keyring,backup}/${key}.pepper`,
    `head -c 32 /dev/zero > backup/${key}.pepper`,
    `rm backup/${active}.pepper`,
    `head -c 32 /dev/zero > keyring/${active}.pepper`,
  ];
  for (const damage of damages) {
    await home.sh(damage);
    const before = await home.fingerprint();
    await home.fails(`gc key ${key}`, 4, "key_unavailable");
    assert.equal((await reasons(home, `gc key ${key}`)).length, 1);
    assert.equal(await home.fingerprint(), before, damage);
    await home.sh("cp spare/* keyring; cp spare/* backup");
  }
});

testWith(
  ["faketime", "strace"],
  "a half-done destruction blocks others, rechecks the active pepper, and finishes",
  async () => {
    const { home, key, active: second, later: { keyId: active } } = await retired(
      undefined,
      (home) => home.ok("key rotate"),
    );
    const kill = [
      "strace",
      "-o",
      "/dev/null",
      "-P",
      `backup/${key}.pepper`,
      "-e",
      "inject=/^unlink:signal=KILL",
    ];
    await home.run(`gc key ${key}`, undefined, kill);
    assert.equal(home.list("keyring").length, 2);
    assert.equal(home.list("backup").length, 3);
    assert.equal((await home.report("status")).findings[0].code, "destruction_open");
    await home.fails(`gc key ${second}`, 3, "conflict");
    await home.fails(`gc key ${key} --keep-backup 31d`, 3, "conflict");
    await home.fails(`key restore ${key}`, 1, "wrong_state");

    // As when the backup's device is not mounted: the file looks absent, and is not.
    await home.sh("mv backup aside; mkdir -m 700 backup");
    assert.match(await home.fails(`gc key ${key}`, 4, "key_unavailable"), new RegExp(active));
    await home.sh("rmdir backup; mv aside backup");
    assert.equal((await home.ok(`gc key ${key}`)).status, "created");
    assert.equal(home.list("backup").length, 2);

    // Whatever its options were, the command that status gives finishes it.
    const killing = kill.with(4, `backup/${second}.pepper`);
    await home.run(`gc key ${second} --keep-backup 31d`, undefined, killing);
    await mend(home, "destruction_open");
    assert.deepEqual(home.list("backup"), [`${active}.pepper`]);
    assert.equal((await home.actions(`--key ${second}`)).at(-1), "key.destroy.complete");
  },
);

test("a jump of the clock destroys no pepper, until the clock is confirmed", async () => {
  for (const lost of [false, true]) {
    const home = await Home.init();
    await home.issue("--expires 100d");
    await home.ok("key rotate");
    if (lost) await home.sh(`rm {keyring,backup}/${home.firstKey}.pepper`);
    const gc = lost ? `gc discard ${home.firstKey} --lost` : `gc key ${home.firstKey}`;
    assert.doesNotMatch(await home.at("+50d").fails(gc, 1, "key_in_use"), /clock confirm/);
    const ahead = home.at("+200d");
    assert.match(await ahead.fails(gc, 1, "key_in_use"), /not witnessed.*clock confirm/);
    assert.equal((await ahead.ok(`key references ${home.firstKey}`)).credentials, 1);
    await ahead.ok("clock confirm");
    await ahead.ok(gc);
  }
});

test("regular runs witness a retention period, even those that are refused", async () => {
  const [jumped, regular] = [await Home.init(), await Home.init()];
  for (const home of [jumped, regular]) await home.ok("key rotate");
  const { blockers } = await jumped.at("+31d").report(`gc key ${jumped.firstKey} --dry-run`);
  assert.deepEqual(blockers.map(({ fix }) => fix), [`${jumped.programs.admin} clock confirm`]);

  const gc = `gc key ${regular.firstKey}`;
  for (const step of range(15)) await regular.at(`+${47 * (step + 1)}h`).fails(gc, 1, "key_in_use");
  await regular.at(`+${47 * 16}h`).ok(gc);
});
