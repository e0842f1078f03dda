// Random command sequences, compared after every step with a model of what must be valid.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Home } from "../kit/home.ts";
import { jsonLines } from "../kit/process.ts";

// Each command takes three times as long on a cluster.
const SEQUENCES = Home.cluster ? 2 : 6;
const STEPS = 50;

const isOpen = ({ state }) => state === "published" || state === "acknowledged";
const busy = (model, credential) =>
  model.rollovers.some((r) => isOpen(r) && (r.old === credential || r.fresh === credential));
const usable = (model, credential) =>
  !credential.revoked && !busy(model, credential) && !model.disabled.has(credential.subject);

/** Each gives a command line, whether the model allows it, and its effect on the model. */
const MOVES = {
  issue(model, n) {
    const subject = `user:${n % 3}`;
    return [
      `credential issue --subject ${subject}`,
      !model.disabled.has(subject),
      ({ credentialId, token }) => model.credentials.push({ credentialId, token, subject }),
    ];
  },
  rotate: (model, _, credential) =>
    credential &&
    [`credential rotate ${credential.credentialId}`, usable(model, credential), ({ token }) => {
      model.dead.push(credential.token);
      credential.token = token;
    }],
  revoke: (_model, _, credential) =>
    credential &&
    [`credential revoke ${credential.credentialId}`, true, () => credential.revoked = true],
  disable: (model, _, credential) =>
    credential &&
    [`identity disable ${credential.subject}`, true, () => model.disabled.add(credential.subject)],
  enable(model) {
    const [subject] = model.disabled;
    return subject && [`identity enable ${subject}`, true, () => model.disabled.delete(subject)];
  },
  start: (model, _, old) =>
    old &&
    [
      `rollover start ${old.credentialId}`,
      usable(model, old),
      ({ credentialId, path, rolloverId, digest }, home) => {
        const fresh = { credentialId, token: home.read(path), subject: old.subject };
        model.credentials.push(fresh);
        model.rollovers.push({ rolloverId, digest, old, fresh, state: "published" });
      },
    ],
  ack: (_model, _, __, r) =>
    r && [`rollover ack ${r.rolloverId} --digest ${r.digest}`, r.state !== "aborted", () => {
      if (r.state === "published") r.state = "acknowledged";
    }],
  complete: (_model, _, __, r) =>
    r && [
      `rollover complete ${r.rolloverId}`,
      r.state === "completed" ||
      (r.state === "acknowledged" && (!!r.old.revoked || !r.fresh.revoked)),
      () => [r.state, r.old.revoked] = ["completed", true],
    ],
  abort: (_model, _, __, r) =>
    r && [
      `rollover abort ${r.rolloverId}`,
      r.state !== "completed" && !(r.state === "acknowledged" && r.old.revoked),
      () => [r.state, r.fresh.revoked] = ["aborted", true],
    ],
  rotateKey: (model) => ["key rotate", model.keys < 8, () => model.keys++],
  resume: () => ["rollover resume", true, () => {}],
  async loseFolder(_model, n, _, __, home) {
    await home.sh(`rm -r ${n % 2 ? "keyring" : "backup"}`);
    return ["key restore", true, () => {}];
  },
  async loseDatabase(_model, _n, _, __, home) {
    await (home.reload?.() ??
      home.sh("peppermill backup > copy; rm -r state; peppermill restore < copy"));
    return ["init", true, () => {}];
  },
};

const likely = [
  "issue",
  "issue",
  "start",
  "start",
  "start",
  "ack",
  "ack",
  "complete",
  "complete",
  "enable",
];
const step = fc.tuple(
  fc.constantFrom(...Object.keys(MOVES), ...likely),
  fc.nat(1000),
  fc.boolean(),
);
const sequences = await fc.sample(fc.array(step, { minLength: STEPS, maxLength: STEPS }), {
  seed: 7482,
  numRuns: SEQUENCES,
  unbiased: true,
});

Deno.test("random command sequences do what the model says", async () => {
  const succeeded = new Set();
  for (const sequence of sequences) {
    const home = await Home.init();
    await using gate = await home.gate();
    const model = { credentials: [], rollovers: [], dead: [], disabled: new Set(), keys: 1 };
    const story = [];
    for (const [i, [name, n, replay]] of sequence.entries()) {
      const recent = (list) => list.at(-1 - n % Math.min(list.length, 3));
      const move = await MOVES[name](
        model,
        n,
        recent(model.credentials),
        recent(model.rollovers),
        home,
      );
      if (!move) continue;
      const [command, allowed, apply] = move;
      const line = `${command} --mutation m${i} --json`;
      story.push(line);
      const { code, stdout, stderr } = await home.run(line);
      assert.ok(
        allowed ? code === 0 : code === 1 || code === 3,
        `${story.join("\n")}\nexit ${code}: ${stderr}`,
      );
      if (allowed) {
        apply(jsonLines(stdout)[0], home);
        succeeded.add(name);
        if (replay) {
          assert.doesNotMatch(
            JSON.stringify(await home.ok(`${command} --mutation m${i}`)),
            /"created"|pmill_/,
          );
        }
      }

      const expected = [
        ...model.credentials.map((c) => c.revoked || model.disabled.has(c.subject) ? 401 : 200),
        ...model.dead.map(() => 401),
      ];
      const tokens = [...model.credentials.map(({ token }) => token), ...model.dead];
      assert.deepEqual(
        await Promise.all(tokens.map((token) => gate.status(token))),
        expected,
        story.join("\n"),
      );
    }
    assert.deepEqual(await home.states(), [...Array(model.keys - 1).fill("retired"), "active"]);
    const waiting = model.rollovers.filter(({ state }) => state === "published").map((
      { rolloverId },
    ) => `${rolloverId}.token`);
    if (model.rollovers.length > 0) assert.deepEqual(home.list("outbox"), waiting);
  }
  assert.deepEqual([...succeeded].sort(), Object.keys(MOVES).sort());
});
