// The database's -wal and -shm files, beside a gate that stays open.
import assert from "node:assert/strict";
import { openCredentials } from "../../src/library/credentials.ts";
import { openHome } from "../../src/library/verify.ts";
import { Home } from "../kit/home.ts";
import { range } from "../kit/process.ts";

const logSize = (home) => Deno.statSync(home.path("state/peppermill.db-wal")).size;

/** Keeps every later change in the log, as a backup that is under way does. */
function longRead(home) {
  const db = home.database();
  db.exec("BEGIN; SELECT count(*) FROM audit");
  return db;
}

Deno.test("the write-ahead log does not grow beside a gate that is asked after each change", async () => {
  const home = await Home.init();
  await using gate = await home.gate();
  for (const _ of range(3)) assert.equal(await gate.status((await home.issue()).token), 200);
  for (const _ of range(50)) {
    using credentials = openCredentials(home.dir);
    const { token } = await credentials.issue({ subject: "user:a" });
    assert.equal(await gate.status(token), 200);
  }
  assert.equal(logSize(home), 0);
});

Deno.test("a copy of the database file alone holds every revocation that was reported", async () => {
  const home = await Home.init();
  const { token, credentialId } = await home.issue();
  const gate = await home.gate();
  await home.ok(`credential revoke ${credentialId}`);
  await gate.stop();
  const copy = new Home();
  await copy.sh(
    `cp -a ${home.dir}/keyring .; mkdir -m 700 state; cp -a ${home.dir}/state/peppermill.db state`,
  );
  await using other = await copy.gate();
  assert.equal(await other.status(token), 401);
});

Deno.test("a change does not wait for a long read, and the next command empties the log", async () => {
  const home = await Home.init();
  const { token, credentialId } = await home.issue();
  await using gate = await home.gate();
  {
    using _ = longRead(home);
    await home.ok(`credential revoke ${credentialId}`);
    assert.equal(await gate.status(token), 401);
    assert.equal(logSize(home) > 0, true);
  }
  await home.ok("key list");
  assert.equal(logSize(home), 0);
});

Deno.test("a running gate sees a revocation after the -wal or -shm file was deleted", async () => {
  const home = await Home.init();
  await using gate = await home.gate();
  const cases = [["*-wal state/*-shm"], ["*-wal"], ["*-shm"], ["*-wal state/*-shm", longRead]];
  for (const [files, meanwhile] of cases) {
    const { token, credentialId } = await home.issue();
    assert.equal(await gate.status(token), 200);
    await home.sh(`rm state/${files}`);
    using _ = meanwhile?.(home);
    await home.ok(`credential revoke ${credentialId}`);
    assert.equal(await gate.status(token), 401, files);
  }
});

Deno.test("the library's handles in one process follow a deleted log together", async () => {
  const home = await Home.init();
  using credentials = openCredentials(home.dir);
  await using verifier = openHome(home.dir);
  const revokers = [(id) => home.ok(`credential revoke ${id}`), (id) => credentials.revoke(id)];
  for (const revoke of [...revokers, ...revokers]) {
    const { token, credentialId } = await credentials.issue({ subject: "user:a" });
    assert.equal((await verifier.verify(token)).ok, true);
    await home.sh("rm state/*-wal state/*-shm");
    await revoke(credentialId);
    assert.equal((await verifier.verify(token)).reason, "revoked");
    assert.equal(await home.verdict(token), 1);
  }
  assert.equal(home.value("PRAGMA integrity_check"), "ok");
});
