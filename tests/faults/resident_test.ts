// An edge gate on a bad day.
import assert from "node:assert/strict";
import { findTool } from "../../scripts/lib/tools.ts";
import { build, Home, request } from "../kit/home.ts";
import { freePort, range, testWith, until } from "../kit/process.ts";
import {
  descriptorsOf,
  fullPipe,
  holdLock,
  idleConnections,
  startThrough,
  untilStatus,
} from "../kit/resident.ts";
import { forged, UNKNOWN } from "../kit/tokens.ts";

/** A home whose gate has a port of its own, and one token. */
async function served() {
  const port = freePort();
  const home = await Home.init({ bin: build({ gate: { listen: `127.0.0.1:${port}` } }) });
  const get = (path, token = "") =>
    request(`http://127.0.0.1:${port}${path}`, {
      headers: { "x-api-key": token },
      signal: AbortSignal.timeout(5000),
    });
  const status = async (token, query = "") => (await get(`/auth${query}`, token)).status;
  return { home, port, get, status, token: (await home.issue()).token };
}

Deno.test("a gate that runs out of file descriptors recovers once connections close", async () => {
  const { home, port, status, token } = await served();
  await using gate = startThrough('ulimit -n 256; exec "$@"', home, "peppermill-gate");
  await gate.waitFor(/Listening/);
  {
    using _ = await idleConnections(port);
    await gate.waitFor(/"reason":"accept".*Too many open files/);
  }
  await until(() => descriptorsOf(gate) < 100);
  await untilStatus(200, () => status(token));
  assert.equal((await gate.stop()).code, 0);
});

Deno.test("a gate whose output nobody reads goes on answering, and counts the lines it drops", async () => {
  const { home, get, status, token } = await served();
  const revoked = await home.issue();
  await home.ok(`credential revoke ${revoked.credentialId}`);
  using pipe = await fullPipe();
  const start = () => startThrough(`exec "$@" &>${pipe.path}`, home, "peppermill-gate");
  {
    await using stopped = start();
    await untilStatus(401, () => status(UNKNOWN));
    assert.equal((await stopped.stop()).code, 0);
  }
  await using _gate = start();
  await untilStatus(200, () => status(token));
  for (const _ of range(5)) {
    for (const bad of ["", "x", UNKNOWN, forged(token), revoked.token]) {
      assert.equal(await status(bad), 401);
    }
    assert.equal(await status(token, "?scope=a"), 403);
    assert.equal(await status(token, "?a"), 400);
  }
  assert.match((await get("/metrics")).body, /log_lines_dropped_total 3\n/);
  await using reader = pipe.drain();
  await reader.waitFor(/"reason":"bad_request"/);
  await home.sh("chmod 644 keyring/*.pepper");
  await until(async () => await status(token) === 503 && /"dropped":\d/.test(reader.stdout));
});

Deno.test("a gate answers and stops while its usage files are locked, and names them", async () => {
  const { home, token } = await served();
  await home.sh("umask 077; mkdir usage; touch usage/last-used");
  using _folder = holdLock(home.path("usage"));
  using _file = holdLock(home.path("usage/last-used"));
  await using gate = await home.gate();
  assert.equal(await gate.status(token), 200);
  assert.equal((await gate.stop()).code, 0);
  assert.match(gate.stderr, /"reason":"heartbeat".*held the lock on \S*usage for/);
  assert.match(gate.stderr, /"reason":"usage".*held the lock on \S*last-used for/);
});

testWith(
  ["strace"],
  "after a kill in mid-commit, the advice in a gate's log mends it",
  async () => {
    const home = await Home.init({ bin: build({ sqlite: { journal: "rollback" } }) });
    const { token } = await home.issue();
    await using gate = await home.gate();
    const kill = ["-P", home.path("state/peppermill.db"), "-e", "inject=fsync:signal=KILL"];
    const strace = [findTool("strace"), "-o", "/dev/null", ...kill];
    await home.run("identity disable user:alice", undefined, strace);
    assert.equal(await gate.status(token), 503);
    const [, advice] = await gate.waitFor(/cut off in mid-commit.*"hint":"Run `peppermill (.*?)`/);
    await home.run(advice);
    assert.equal(await gate.status(token), 200);
  },
);
