// `credential issue --batch` whose output goes nowhere.
import assert from "node:assert/strict";
import { Home, onEdge } from "../kit/home.ts";
import { jsonLines, range, testWith } from "../kit/process.ts";

async function withRequests(home, count) {
  const lines = range(count).map((i) => `{"subject":"user:${i + 1}"}\n`);
  Deno.writeTextFileSync(home.path("requests"), lines.join(""));
  await home.ok("init");
  return `${home.programs.admin} credential issue --batch --json`;
}

const liveSubjects = async (home) =>
  (await home.lines("credential list --all --state active")).map(({ subject }) => subject).sort();

/** Runs a pipeline whose first command must exit with 4, and gives its error. */
async function failure(home, command, rest) {
  await home.sh(`{ ${command} < requests 2> error || echo $? > status; } ${rest}`);
  assert.equal(home.read("status"), "4\n");
  return JSON.parse(home.read("error")).error;
}

testWith(
  ["mounts"],
  "a batch into a full disk revokes what it could not write, and says how to go on",
  async () => {
    const home = new Home();
    const batch = await withRequests(home, 4000);
    await home.sh("mkdir out; mount -t tmpfs -o size=64k tmpfs out");
    await using _ = { [Symbol.asyncDispose]: () => home.sh("umount out") };
    const { code, message, hint } = await failure(home, batch, "> out/tokens");
    const whole = jsonLines(home.read("out/tokens").replace(/.*$/, ""));
    assert.equal(code, "storage_full");
    assert.match(message, new RegExp(`input lines ${whole.length + 1} to \\d+ .* revoked`));
    assert.deepEqual(await liveSubjects(home), whole.map(({ subject }) => subject).sort());
    assert.equal(await home.verdict(whole.at(-1).token), 0);

    await home.sh(`${/`(tail .*?)`/.exec(hint)[1]} requests | ${batch} > rest`);
    assert.deepEqual(await liveSubjects(home), range(4000).map((i) => `user:${i + 1}`).sort());
  },
);

Deno.test("a batch into a closed pipe revokes what it issued, and nothing that it only replayed", async () => {
  const home = new Home();
  const batch = await withRequests(home, 3);
  const { token } = await home.ok("credential issue --batch --mutation m", '{"subject":"user:1"}');
  const afterClose = `until [ -e closed ]; do sleep 0.01; done; ${batch} --mutation m`;
  const { message } = await failure(home, afterClose, "| { exec <&-; touch closed; }");
  assert.match(message, /input lines 1 to 3 .*Broken pipe.* revoked: 2/);
  assert.deepEqual(await liveSubjects(home), ["user:1"]);
  assert.equal(await home.verdict(token), 0);
});

onEdge("a batch whose file cannot be synced does not succeed", async () => {
  const home = new Home();
  const batch = await withRequests(home, 3);
  const strace = `strace -f -o /dev/null -P ${home.path("tokens")} -e inject=fsync:error=EIO`;
  assert.match((await failure(home, `${strace} ${batch}`, "> tokens")).message, /lines 1 to 3/);
  assert.deepEqual(await liveSubjects(home), []);
}, ["strace"]);

onEdge("a batch that can neither print nor revoke names the live credentials", async () => {
  const home = new Home();
  const batch = await withRequests(home, 3);
  home.value(`CREATE TRIGGER broken BEFORE INSERT ON credential_versions WHEN NEW.state = 'revoked'
    BEGIN SELECT raise(ABORT, 'database or disk is full'); END`);
  const { message } = await failure(home, batch, "> /dev/full");
  const live = (await home.lines("credential list --all")).map((one) => one.credentialId);
  assert.deepEqual(/still live: (.*)/.exec(message)[1].split(" ").sort(), live);
});
