// Many writers at once, and a database that goes away under them.
import assert from "node:assert/strict";
import { readyCluster, startPostgres, withPostgres } from "../../kit/cluster.ts";
import { build } from "../../kit/home.ts";
import { jsonLines, range, scratch, sleep, testWith, until } from "../../kit/process.ts";
import { faultyProxy } from "../../kit/proxy.ts";

const test = withPostgres();

/** A process that commits each request on its own, as soon as the one before is answered. */
async function* writer(home, requests) {
  const [program, ...args] = home.argv("credential issue --batch");
  const child = new Deno.Command(program, { args, cwd: home.dir, stdin: "piped", stdout: "piped" })
    .spawn();
  const input = child.stdin.getWriter();
  const output = child.stdout.pipeThrough(new TextDecoderStream()).getReader();
  for (const request of requests) {
    await input.write(new TextEncoder().encode(`${JSON.stringify(request)}\n`));
    yield JSON.parse((await output.read()).value);
  }
  await input.close();
  assert.equal((await child.status).code, 0);
}

test("16 writers see no serialization failure, and a reader of the log misses no event", async (server) => {
  const home = await readyCluster(server);
  const requests = (w) =>
    range(60).map((i) => ({ subject: `user:${i}-${w}`, mutation: `m${i}-${w}` }));
  let running = true;
  const writers = Promise.all(range(16).map((w) => Array.fromAsync(writer(home, requests(w)))))
    .finally(() => running = false);
  const rotation = sleep(2500).then(() => home.ok("key rotate"));
  const followed = await home.lines("audit list --all");
  for (let last = false; !last;) {
    last = !running && !!await rotation;
    followed.push(...await home.lines(`audit list --all --after ${followed.at(-1).seq}`));
  }
  const issued = (await writers).flat();
  assert.ok(issued.every(({ status, token }) => status === "created" && token));
  assert.equal(await home.sql("SELECT count(*) FROM credentials"), "960");
  assert.deepEqual(followed, await home.lines("audit list --all"));
  assert.match(server.server.stderr, /could not serialize/, "the writers must have met");
});

test("a page of the log waits for an earlier event that is not committed yet", async (server) => {
  const home = await readyCluster(server);
  await home.issue();
  // The writer has drawn its number when it stops at updating the time of the last event.
  await using owner = home.connect("owner");
  let [slow, page] = [];
  await home.sql("UPDATE clock SET mark = mark - 120000");
  await owner.begin(async (tx) => {
    await tx`SELECT FROM clock FOR UPDATE`;
    slow = home.issue();
    await until(async () =>
      await home.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") === "1"
    );
    page = home.actions();
    await until(async () =>
      await home.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") === "2"
    );
  });
  await slow;
  assert.deepEqual((await page).slice(2), ["credential.issue", "credential.issue"]);
});

for (const line of ["credential issue --subject user:a", "key rotate", "rollover start ID"]) {
  test(`of 8 processes that race to ${line}, one does it`, async (server) => {
    const home = await readyCluster(server);
    const own = `${line.replace("ID", (await home.issue()).credentialId)} --mutation m --json`;
    const runs = await Promise.all(range(8).map(() => home.run(own)));
    const statuses = runs.map(({ stdout, stderr }) => jsonLines(stdout)[0]?.status ?? stderr);
    assert.deepEqual(statuses.sort(), ["created", ...range(7).map(() => "existing")]);
  });
}

test("a commit that is lost on the wire, or whose reply is, happens exactly once", async (server) => {
  using proxy = faultyProxy(server.port);
  const home = await readyCluster(server, {
    hosts: [proxy.address],
    site: { postgres: { timeout: "3s" } },
  });
  function atCommit(fault, then = "pass") {
    let sent = "";
    proxy.sabotage = (bytes) => {
      sent += new TextDecoder().decode(bytes);
      if (!/INSERT INTO mutations.*COMMIT\0/s.test(sent)) return;
      [proxy.sabotage, proxy.mode] = [() => {}, then];
      return fault;
    };
  }
  const count = async (subject) =>
    (await home.lines(`credential list --all --subject ${subject}`)).length;
  for (const fault of ["request", "reply"]) {
    atCommit(fault);
    const { token, status } = await home.issue(`--subject user:${fault}`);
    assert.equal(status, "created", fault);
    assert.equal(await home.verdict(token), 0, fault);
    assert.equal(await count(`user:${fault}`), 1, fault);

    // The database stays away, so only a later replay can tell.
    atCommit(fault, "refuse");
    const line = `credential issue --subject agent:${fault}`;
    const [option] = /--mutation \w+/.exec(await home.fails(line, 4, "commit_unknown"));
    proxy.mode = "pass";
    const replay = await home.ok(`${line} ${option}`);
    assert.equal(replay.status, fault === "reply" ? "existing" : "created");
    assert.equal(await count(`agent:${fault}`), 1, fault);
  }

  // Meanwhile somebody else has retried it, and got the token.
  const direct = Object.assign(home.at(), {
    dir: scratch(),
    bin: build({ postgres: { hosts: [server.address] } }),
  });
  await direct.sh(
    `cp -a ${home.dir}/{config,keyring} .; sed -i s/${proxy.address}/${server.address}/ config/*.url`,
  );
  const rotate = `credential rotate ${(await home.issue()).credentialId} --mutation shared`;
  atCommit("request", "refuse");
  const cutOff = home.ok(rotate);
  await until(() => proxy.mode === "refuse");
  const { token } = await direct.ok(rotate);
  proxy.mode = "pass";
  assert.equal((await cutOff).token, null);
  assert.equal(await home.verdict(token), 0);
});

/** A primary with a synchronous standby, and a home that knows both. */
async function pair(options) {
  const primary = await startPostgres();
  const standby = await primary.standby(scratch());
  // The standby comes first, so that every connection has to pass it over.
  const home = await readyCluster(primary, {
    hosts: [standby.address, primary.address],
    ...options,
  });
  assert.equal((await home.report("status")).findings[0].code, "no_synchronous_standby");
  await home.sql("ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()");
  await until(async () => await home.sql("SELECT sync_state FROM pg_stat_replication") === "sync");
  return {
    primary,
    standby,
    home,
    [Symbol.asyncDispose]: () =>
      Promise.all([primary, standby].map((one) => one[Symbol.asyncDispose]())),
  };
}

/** Every process of the server, with no chance to say goodbye. */
async function kill({ server }) {
  Deno.kill(server.pid, "SIGSTOP");
  const children = Deno.readTextFileSync(`/proc/${server.pid}/task/${server.pid}/children`);
  for (const pid of children.match(/\d+/g)) Deno.kill(+pid, "SIGKILL");
  await server.stop("SIGKILL");
}

testWith(
  ["postgres"],
  "a failover under load loses and repeats no mutation, and lets no revoked token in",
  async () => {
    await using servers = await pair();
    const { primary, standby, home } = servers;
    await using gate = await home.gate();
    const [issued, revoked, refusals] = [[], [], new Set()];
    const doomed = await home.issueMany(range(300).map(() => ({ subject: "agent:doomed" })));
    let running = true;

    function* requests(w) {
      for (let i = 0; running; i++) yield { subject: `user:${w}-${i}` };
    }
    async function issuing(w) {
      for await (const result of writer(home, requests(w))) issued.push(result);
    }
    async function revoking() {
      while (running) {
        const { credentialId, token } = doomed.pop();
        const line = `credential revoke ${credentialId} --mutation r${credentialId}`;
        await until(async () => (await home.run(line)).code === 0);
        revoked.push(token);
      }
    }
    async function verifying() {
      for (; running; await sleep(2)) {
        if (revoked.length > 0) refusals.add(await gate.status(revoked.at(-1)));
        if (issued.length > 0) assert.notEqual(await gate.status(issued.at(-1).token), 401);
      }
    }
    async function failing() {
      const progress = (from = [issued.length, revoked.length]) =>
        until(() => issued.length > from[0] + 200 && revoked.length > from[1] + 2);
      await progress();
      await kill(primary);
      await until(() => refusals.has(503));
      await standby.sql("postgres", "SELECT pg_promote()");
      await progress();
    }
    await Promise.all([
      ...range(4).map(issuing),
      revoking(),
      verifying(),
      failing().finally(() => running = false),
    ]);

    assert.deepEqual([...refusals].sort(), [401, 503]);
    for (const { token } of issued) assert.equal(await gate.status(token), 200);
    for (const token of revoked) assert.equal(await gate.status(token), 401);
    const events = (await home.lines("audit list --all")).filter(({ subject }) => subject);
    assert.deepEqual(
      events.filter(({ subject }) => subject.startsWith("user:")).map(({ credentialId }) =>
        credentialId
      ).sort(),
      issued.map(({ credentialId }) => credentialId).sort(),
    );
    assert.equal(
      events.filter(({ action }) => action === "credential.revoke").length,
      revoked.length,
    );
  },
);

testWith(
  ["postgres"],
  "nothing is acknowledged, even by a replay, that the standby does not have",
  async () => {
    await using servers = await pair({ site: { postgres: { timeout: "1s" } } });
    const { primary, standby, home } = servers;
    await home.sql(`ALTER DATABASE ${home.name} SET synchronous_commit = off`);
    const line = `credential revoke ${(await home.issue()).credentialId} --mutation m`;
    await standby.server.stop("SIGINT");
    await home.fails(line, 4, "commit_unknown");

    // After a restart the primary shows the commit, though it alone has it.
    await primary.server.stop("SIGQUIT");
    await primary.start();
    assert.equal((await home.ok("credential list")).credentials[0].state, "revoked");
    assert.equal((await home.run(line)).code, 4);
    await standby.start();
    await until(async () =>
      await home.sql("SELECT sync_state FROM pg_stat_replication") === "sync"
    );
    assert.equal((await home.ok(line)).status, "existing");
  },
);
