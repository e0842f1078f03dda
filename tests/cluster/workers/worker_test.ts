import assert from "node:assert/strict";
import { openWorker } from "@peppermill/peppermill/worker";
import { ROOT, runDeno } from "../../../scripts/lib/task.ts";
import { findTool } from "../../../scripts/lib/tools.ts";
import { withPostgres } from "../../kit/cluster.ts";
import { FILE, stagesOf, withWorker } from "../../kit/workers.ts";
import { until } from "../../kit/process.ts";
import { faultyProxy } from "../../kit/proxy.ts";

const test = withPostgres();

const STEPS = "/^(writev?|sendto|sendmsg|fsync|fchmod|link(at)?|rename.*|unlink.*)$";

/** Runs a command under strace, and gives the calls with which it touched the home or the database. */
async function traced(home, line, ...options) {
  const strace = [
    findTool("strace"),
    "-o",
    "trace",
    "-yy",
    "-s0",
    "-e",
    `trace=${STEPS}`,
    ...options,
  ];
  const run = await home.run(line, undefined, ["env", `DENO_DIR=${home.path("cache")}`, ...strace]);
  const counts = {};
  const calls = home.read("trace").split("\n").flatMap((text) => {
    const [, call] = /^(\w+)\(/.exec(text) ?? [];
    const nth = counts[call] = (counts[call] ?? 0) + 1;
    return /TCP|stages|workers/.test(text) ? [{ call, nth }] : [];
  });
  return { ...run, calls };
}

test(
  "a Worker that never pauses sees no 401 through over 100 rotations that are killed at every step",
  async (server) => {
    const home = await withWorker(server);
    await using gate = await home.gate();
    // Or the Worker's requests would take a core from all other tests.
    await home.sh(`renice -n 8 -p ${gate.pid}`);
    const errors = [];
    using worker = openWorker({
      tokenFile: home.path(FILE),
      gate: gate.url,
      onError: (error) => errors.push(error),
    });
    const [statuses, tokens] = [{}, new Set()];
    let running = true;
    const working = (async () => {
      while (running) {
        const token = await worker.token();
        const status = await gate.status(token);
        statuses[status] = (statuses[status] ?? 0) + 1;
        tokens.add(token);
      }
    })();

    const stateIs = (state) =>
      until(async () =>
        await home.sql("SELECT state FROM handovers ORDER BY handover_id DESC LIMIT 1") === state
      );
    const points = {};
    let [rounds, kills] = [101, 0];
    /** The first two rounds learn the steps. Each later one is killed at the next, and run again. */
    async function run(round, verb, line) {
      const { call, nth } = round < 2 ? {} : points[verb][(round - 2) % points[verb].length];
      const { calls, signal, code, stderr } = await traced(
        home,
        line,
        ...call ? ["-e", `inject=${call}:signal=KILL:when=${nth}`] : [],
      );
      if (!call) points[verb] = calls;
      if (round === 1) rounds = Math.max(rounds, calls.length + 2);
      if (signal === "SIGKILL") kills++;
      else assert.equal(code, 0, stderr);
      if (call) await home.ok(line);
    }
    try {
      await stateIs("completed");
      for (let round = 0; round < rounds; round++) {
        await run(round, "rotate", `deliver rotate worker:a --overlap 0s --mutation m${round}`);
        await stateIs("acknowledged");
        await run(round, "recover", "deliver recover");
        await stateIs("completed");
      }
    } finally {
      running = false;
      await working;
    }
    console.log(
      `${points.rotate.length} steps of rotate, ${points.recover.length} of recover, ${kills} kills, ${
        statuses[200]
      } requests`,
    );
    assert.ok(kills > 1.5 * rounds);
    assert.deepEqual(Object.keys(statuses), ["200"]);
    assert.equal(tokens.size, rounds + 1);
    assert.deepEqual(errors, []);
    assert.equal((await home.lines("credential list --all --state active")).length, 1);
    assert.equal((await home.lines("credential list --all")).length, rounds + 1);
    await home.ok("deliver cleanup --older-than 0s");
    assert.deepEqual(stagesOf(home), []);
    assert.deepEqual(home.list("workers/a"), ["token"]);
  },
  ["strace"],
);

test("a Worker keeps its token through a bad file, takes a new one without a gate, and is observed when idle", async (server) => {
  const home = await withWorker(server);
  await using gate = await home.gate();
  using proxy = faultyProxy(+new URL(gate.url).port);
  const options = { tokenFile: home.path(FILE), gate: `http://${proxy.address}/`, onError() {} };
  using worker = openWorker(options);
  const old = await worker.token();
  for (
    const damage of [
      `rm ${FILE}`,
      `touch ${FILE}`,
      `printf 'a\\nb' > ${FILE}`,
      `echo ${old.slice(1)} > ${FILE}`,
      `printf '%s\\r\\n' ${old} > ${FILE}`,
    ]
  ) {
    await home.sh(damage);
    assert.equal(await worker.token(), old, damage);
  }
  using absent = openWorker({ ...options, tokenFile: home.path("absent") });
  await assert.rejects(absent.token(), /ENOENT/);

  proxy.mode = "refuse";
  proxy.cutAll();
  await home.sh(`printf junk > ${FILE}`);
  await worker.token();
  proxy.mode = "pass";
  await until(async () => await worker.token() === old);
  await home.sh(`printf ${old} > ${FILE}`);

  proxy.mode = "refuse";
  proxy.cutAll();
  await home.ok("deliver rotate worker:a");
  assert.equal(await worker.token(), home.read(FILE));
  proxy.mode = "pass";
  await until(async () => (await home.ok("deliver status worker:a")).state === "observed");
});

test("the example Worker needs only its folder and the gate", async (server) => {
  const home = await withWorker(server);
  await using gate = await home.gate();
  const grants = [
    `--allow-read=${home.path("workers/a")}`,
    `--allow-net=${new URL(gate.url).host}`,
  ];
  const example = [
    "run",
    "--check",
    ...grants,
    "deploy/examples/worker.ts",
    home.path(FILE),
    gate.url,
  ];
  assert.equal(await runDeno(example, { cwd: ROOT, env: { NO_COLOR: "1" } }), "200 worker:a\n");
  assert.equal((await home.ok("deliver status worker:a")).state, "completed");
});
