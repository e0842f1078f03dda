// After exit 0 a backup restores, and what restores is what was backed up.
import assert from "node:assert/strict";
import { buildReleased, Home } from "../kit/home.ts";
import { range } from "../kit/process.ts";

/** The same bytes, with the first `count` places of one text changed to another. */
function edited(bytes, from, to, count = Infinity) {
  const text = Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")
    .replaceAll(from, () => count-- > 0 ? to : from);
  return Uint8Array.from(text, (character) => character.charCodeAt(0));
}

const joined = (...parts) => new Blob(parts).bytes();

Deno.test("restore refuses a backup that was altered, and two in one file", async () => {
  const home = await Home.init();
  await home.issue("--scope files:guest");
  const older = await home.backUp();
  const { token } = await home.issue();
  const copy = await home.loseFor(await home.backUp());
  const cases = [
    [edited(copy, "files:guest", "files:admin"), /checksum/],
    [edited(copy, "files:guest", "files:admin").subarray(0, -4096), /checksum is cut off/],
    [await joined(older, copy), /two backups/],
    [await joined(copy, "\n"), /more follows/],
  ];
  for (const [input, reason] of cases) {
    assert.match(await home.fails("restore", 2, "invalid_input", input), reason);
    assert.deepEqual(home.list("state"), []);
  }
  assert.equal((await home.ok("restore", copy)).status, "created");
  assert.equal((await home.ok("restore", copy)).status, "existing");
  await home.fails("restore", 3, "conflict", older);
  assert.equal(await home.verdict(token), 0);
});

Deno.test("a backup from 0.1.0 has no checksum, and is still refused if doubled or at odds with itself", async () => {
  const old = await Home.init({ bin: buildReleased(1, ["peppermill"]) });
  await old.issue("--scope files:guest");
  const copy = await old.loseFor(await old.backUp());
  const home = new Home({ dir: old.dir });
  const once = edited(
    edited(copy, '"files:guest"', '"files:gues_"'),
    "files:guest",
    "files:admin",
    1,
  );
  assert.match(await home.fails("restore", 2, "invalid_input", once), /its own history/);
  assert.match(
    await home.fails("restore", 2, "invalid_input", await joined(copy, copy)),
    /two backups/,
  );
});

Deno.test("restore names the mode of a pepper that is open to others, and does not call it missing", async () => {
  const home = await Home.init();
  const copy = await home.loseFor(await home.backUp());
  await home.sh("chmod 644 keyring/* backup/*.pepper");
  const said = await home.fails("restore", 4, "unsafe_file", copy);
  assert.match(said, /chmod 600/);
  assert.doesNotMatch(said, /without-keys/);
  await home.sh("chmod 600 keyring/* backup/*.pepper");
  assert.deepEqual((await home.ok("restore", copy)).missingKeys, []);
});

Deno.test("a damaged page fails status, backup and readiness, until a restore", async () => {
  const home = await Home.init();
  const held = await home.issueMany(range(500).map((i) => ({ subject: `user:${i}` })));
  const copy = await home.backUp();
  const page = await home.value(
    "SELECT pageno FROM dbstat WHERE name = 'credentials' AND pagetype = 'leaf' LIMIT 1 OFFSET 3",
  );
  await home.sh(
    `dd if=/dev/zero of=state/peppermill.db bs=4096 seek=${page - 1} count=1 conv=notrunc`,
  );

  await using gate = await home.gate();
  const statuses = await Array.fromAsync(held, ({ token }) => gate.status(token));
  assert.deepEqual(new Set(statuses), new Set([200, 503]));
  assert.equal((await gate.get("/readyz")).status, 503);
  const { exit, findings } = await home.report("status");
  assert.equal(exit, 4);
  assert.equal(findings[0].code, "store_damaged");
  await home.fails("backup", 4, "store_damaged");

  await home.goBack(copy);
  assert.equal((await gate.get("/readyz")).status, 200);
  assert.deepEqual(new Set(await gate.statuses(...held)), new Set([200]));
});
