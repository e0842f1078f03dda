// Every wait for a lock has a limit, names the lock, and leaves the event loop running.
import assert from "node:assert/strict";
import { openCredentials } from "../../src/library/credentials.ts";
import { openKeys } from "../../src/library/keys.ts";
import { openRollovers } from "../../src/library/rollover.ts";
import { openHome } from "../../src/library/verify.ts";
import { build, Home } from "../kit/home.ts";
import { exec, range, sleep, testWith } from "../kit/process.ts";
import { holdLock, hurried } from "../kit/resident.ts";

function inTransaction(home, begin) {
  const db = home.database();
  db.exec(begin);
  return db;
}

/** Only this process's event loop can release the lock, so a call that blocks it never succeeds. */
async function behind(lock, call) {
  let settled = false;
  const pending = call().finally(() => settled = true);
  await sleep(200);
  assert.equal(settled, false);
  lock[Symbol.dispose]();
  return await pending;
}

for (const journal of ["wal", "rollback"]) {
  Deno.test(`the library leaves the event loop running while it waits for a lock (${journal})`, async () => {
    const home = await Home.init({ bin: build({ sqlite: { journal } }) });
    const location = { home: home.dir, sqlite: { journal } };
    using credentials = openCredentials(location);
    using keys = openKeys(location);
    using rollovers = openRollovers(location);
    const issue = () => credentials.issue({ subject: "user:a" });
    const exclusive = () => inTransaction(home, "BEGIN EXCLUSIVE");

    // The first call opens the database, and the second has it open.
    await behind(exclusive(), issue);
    const { token, credentialId } = await behind(exclusive(), issue);
    await behind(exclusive(), () => keys.init());
    await behind(holdLock(home.path("state")), () => keys.init());
    await home.sh("mkdir -pm 700 outbox");
    await behind(holdLock(home.path("outbox")), () => rollovers.deliver({ subject: "user:b" }));
    if (journal === "rollback") {
      await behind(inTransaction(home, "BEGIN; SELECT count(*) FROM audit"), issue);
      const lock = exclusive();
      await using verifier = openHome(location);
      assert.equal((await behind(lock, () => verifier.verify(token))).ok, true);
    }
    await behind(holdLock(home.path("keyring/.endings")), () => credentials.revoke(credentialId));
    assert.equal(await home.verdict(token), 1);
  });
}

testWith(["faketime"], "a command behind a held lock gives up, and names the lock", async () => {
  const home = await Home.init();
  const { token, credentialId } = await home.issue();
  const impatient = Object.assign(home.at(), { env: hurried() });
  const refusal = (line) => impatient.fails(line, 4, "store_busy");
  await home.sh("mkdir -pm 700 outbox");
  {
    using _ = inTransaction(home, "BEGIN IMMEDIATE");
    assert.match(await refusal("key rotate"), /kept \S*peppermill.db locked for 30 seconds/);
  }
  using _state = holdLock(home.path("state"));
  using _outbox = holdLock(home.path("outbox"));
  using _note = holdLock(home.path("keyring/.endings"));
  assert.match(await refusal("backup"), /lock on \S*state for 30 seconds/);
  assert.match(await refusal("init"), /lock on \S*state for 30 seconds/);
  assert.match(await refusal(`rollover start ${credentialId}`), /lock on \S*outbox for 10 seconds/);
  await impatient.ok(`credential revoke ${credentialId}`);
  assert.equal(await home.verdict(token), 1);
});

testWith(["faketime"], "library calls that queue behind a held lock share one wait", async () => {
  const home = await Home.init();
  using _ = inTransaction(home, "BEGIN IMMEDIATE");
  // One wait after another would take 200 times as long, and be cut off.
  const program = `import { openCredentials } from "./src/library/credentials.ts";
    const credentials = openCredentials(${JSON.stringify(home.dir)});
    const issue = () => credentials.issue({ subject: "user:a" }).catch(({ code }) => code);
    console.log((await Promise.all(Array.from({ length: 200 }, issue))).join());`;
  const env = Object.entries(hurried()).map((pair) => pair.join("="));
  const { stdout, stderr } = await exec(["timeout", "30", "env", ...env, "deno", "eval", program]);
  assert.deepEqual(stdout.trim().split(","), range(200).fill("store_busy"), stderr);
});
