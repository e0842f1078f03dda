// The commands that are put through every fault, and what must hold after each.
import assert from "node:assert/strict";
import { build, buildReleased, Home } from "../kit/home.ts";
import { clockAt, jsonLines } from "../kit/process.ts";

/**
 * `prepare` works on a home that was made 40 days ago, and returns the command's `line` with:
 * `live`, tokens that must verify; `ending`, one that must not once the command has succeeded; and
 * `done`, which checks that the job is finished; `reported` looks at the home as the fault left it.
 * `writes` names the folders that need free space.
 */
export const SCENARIOS = {
  "init": {
    empty: true,
    writes: ["keyring", "backup", "state"],
    prepare: () => ({ line: "init", done: (home) => keysAre(home, ["active"]) }),
  },
  "key rotate": {
    writes: ["keyring", "backup", "state"],
    prepare: () => ({
      line: "key rotate --mutation m",
      done: (home) => keysAre(home, ["retired", "active"]),
    }),
  },
  "credential issue": {
    writes: ["state"],
    prepare: () => ({
      line: "credential issue --subject user:new --mutation m",
      done: async (home) =>
        assert.equal((await home.lines("credential list --all --subject user:new")).length, 1),
    }),
  },
  "credential issue --outbox": {
    writes: ["state", "outbox"],
    prepare: () => ({
      line: "credential issue --subject user:new --outbox --mutation m",
      done: delivered,
    }),
  },
  "rollover start": {
    writes: ["state", "outbox"],
    prepare: (_, steady) => ({
      line: `rollover start ${steady.credentialId} --mutation m`,
      done: delivered,
    }),
  },
  "rollover ack": {
    writes: ["state"],
    async prepare(home) {
      const { rolloverId, digest, old, fresh } = await started(home);
      return {
        line: `rollover ack ${rolloverId} --digest ${digest}`,
        live: [old, fresh],
        done: closed("acknowledged"),
      };
    },
  },
  "rollover complete": {
    writes: ["state"],
    async prepare(home) {
      const { rolloverId, old, fresh } = await started(home);
      await home.ok(`rollover ack ${rolloverId}`, fresh);
      return {
        line: `rollover complete ${rolloverId}`,
        live: [fresh],
        ending: old,
        done: closed("completed"),
      };
    },
  },
  "rollover abort": {
    writes: ["state"],
    async prepare(home) {
      const { rolloverId, old, fresh } = await started(home);
      return {
        line: `rollover abort ${rolloverId}`,
        live: [old],
        ending: fresh,
        done: closed("aborted"),
      };
    },
  },
  "credential revoke": {
    writes: ["state"],
    async prepare(home) {
      const { token, credentialId } = await home.issue();
      const copy = await home.backUp();
      return {
        line: `credential revoke ${credentialId}`,
        ending: token,
        // What was reported must also have reached the journal.
        async done(home, result) {
          assert.equal(result.warning, undefined);
          await home.goBack(copy);
          assert.equal(await home.verdict(token), 1);
        },
        async reported(home, { warning }) {
          const twin = new Home({ bin: home.bin });
          await twin.sh(`cp -a ${home.dir}/{keyring,backup} .`);
          const { code, stderr } = await twin.run("restore --json", copy);
          if (code === 0) assert.equal(await twin.verdict(token), 1);
          else assert.match(`${warning} ${stderr}`, /journal.*period_unknown/);
        },
      };
    },
  },
  "the migration from format 1": {
    format: 1,
    writes: ["state"],
    prepare: () => ({
      line: "identity register user:new --mutation m",
      done: (home) => assert.equal(home.value("SELECT format FROM home"), "2"),
    }),
  },
  "restore": {
    writes: ["state"],
    noDatabase: true,
    async prepare(home) {
      const [revoked, rotated] = [await home.issue(), await home.issue()];
      const stdin = await home.backUp();
      await home.ok(`credential revoke ${revoked.credentialId}`);
      await home.ok(`credential rotate ${rotated.credentialId}`);
      await home.ok("key rotate");
      await home.sh("rm state/*");
      async function done(home, { needNewToken }) {
        assert.deepEqual(needNewToken.map((one) => one.credentialId), [rotated.credentialId]);
        await keysAre(home, ["retired", "active"]);
        assert.deepEqual(home.list("state").filter((name) => name.startsWith(".")), []);
      }
      return { line: "restore", stdin, dead: [revoked.token, rotated.token], done };
    },
  },
  "key restore, to the keyring": restoring("keyring"),
  "key restore, to the backup": restoring("backup"),
  "peppermill-gc key": {
    writes: ["state"],
    async prepare(home, steady) {
      await home.ok("key rotate");
      const { token } = await home.ok(`credential rotate ${steady.credentialId}`);
      await home.at().ok("clock confirm");
      return {
        line: `gc key ${home.firstKey}`,
        steady: token,
        done: (home) => keysAre(home, ["active"]),
      };
    },
  },
};

function restoring(folder) {
  return {
    writes: [folder, "state"],
    async prepare(home, steady) {
      await home.ok("key rotate");
      const [{ token }, revoked] = [await home.issue(), await revokedToken(home)];
      await home.sh(`rm ${folder}/${home.firstKey}.pepper`);
      async function done(home) {
        await keysAre(home, ["retired", "active"]);
        assert.equal(await home.verdict(steady.token), 0);
      }
      return { line: `key restore ${home.firstKey}`, steady: token, dead: [revoked], done };
    },
  };
}

async function revokedToken(home) {
  const { token, credentialId } = await home.issue();
  await home.ok(`credential revoke ${credentialId}`);
  return token;
}

async function started(home) {
  const { token: old, credentialId } = await home.issue();
  const rollover = await home.ok(`rollover start ${credentialId}`);
  return { ...rollover, old, fresh: home.read(rollover.path) };
}

/** The catalog is this, each pepper has its two good files, and no other file is left. */
async function keysAre(home, states) {
  const { keys } = await home.ok("key list");
  assert.deepEqual(
    keys.map((key) => [key.state, key.keyring, key.backup]),
    states.map((state) => [state, "ok", "ok"]),
  );
  const files = keys.map(({ keyId }) => `${keyId}.pepper`).sort();
  assert.deepEqual(home.list("keyring"), files);
  assert.deepEqual(home.list("backup"), files);
}

async function delivered(home, { path, state, credentialId }) {
  assert.equal(state, "published");
  assert.equal((await home.ok("credential verify", home.read(path))).credentialId, credentialId);
  // A stage from before the commit is valid nowhere, and waits for `resume`.
  if (home.list("outbox").length > 1) await home.ok("rollover resume");
  assert.deepEqual(home.list("outbox").map((name) => `outbox/${name}`), [path]);
}

const closed = (state) => (home, result) =>
  assert.deepEqual({ state: result.state, outbox: home.list("outbox") }, { state, outbox: [] });

/** Makes a scenario's home, to be copied for each fault. */
export async function setUp(name, bin) {
  const scenario = SCENARIOS[name];
  if (scenario.empty) {
    return { ...scenario, ...scenario.prepare(), live: [], dead: [], template: new Home({ bin }) };
  }
  const maker = scenario.format ? buildReleased(scenario.format, ["peppermill"]) : bin;
  const template = await Home.init({ bin: maker, env: clockAt("-40d") });
  const [steady, revoked] = [await template.issue(), await revokedToken(template)];
  const prepared = await scenario.prepare(template, steady);
  if (scenario.format) template.bin = bin ?? build();
  const live = [prepared.steady ?? steady.token, ...prepared.live ?? []];
  return { ...scenario, dead: [revoked], ...prepared, live, template };
}

export async function copyOf({ template }, home = new Home({ bin: template.bin })) {
  await home.sh(`cp -a ${template.dir}/. .`);
  return home;
}

/** What must hold after any fault. `run` is the outcome of the command that the fault struck. */
export async function checkAfter(home, story, run, runningGate) {
  const [reported] = jsonLines(run.stdout);
  assert.ok(
    run.signal === "SIGKILL" || run.code === 0 || run.code === 4,
    `exit ${run.code}: ${run.stderr}`,
  );
  assert.doesNotMatch(run.stderr, /"internal"/);
  const live = [
    ...story.live,
    ...reported?.token ? [reported.token] : [],
    ...reported?.path ? [home.read(reported.path)] : [],
  ];
  const dead = [...story.dead, ...reported && story.ending ? [story.ending] : []];

  if (reported) await story.reported?.(home, reported);
  if (story.boot) await home.ok(story.boot);
  // The gate goes first: it cannot write, so it must cope with the home exactly as it was left.
  const exists = () =>
    home.list().includes("state") && home.list("state").includes("peppermill.db");
  const absent = !reported && (story.empty || !exists());
  await using newGate = runningGate || absent ? null : await home.gate();
  const gate = runningGate ?? newGate;
  async function checkTokens() {
    if (!gate || story.noDatabase && !exists()) return;
    assert.deepEqual(
      { live: await gate.statuses(...live), dead: await gate.statuses(...dead) },
      { live: live.map(() => 200), dead: dead.map(() => 401) },
    );
    assert.equal(
      (await gate.get("/readyz")).status,
      200,
      "there must be an active pepper, and a good one",
    );
  }
  await checkTokens();

  const again = await home.ok(story.line, story.stdin);
  if (reported) assert.equal(again.status, "existing", "what was reported must have lasted");
  if (story.ending) dead.push(story.ending);
  if (again.token) live.push(again.token);
  await checkTokens();
  await story.done(home, again);
  using db = home.database();
  assert.equal(db.prepare("SELECT count(*) AS n FROM keys WHERE state = 'active'").get().n, 1);
  assert.equal(db.prepare("PRAGMA integrity_check").get().integrity_check, "ok");
}
