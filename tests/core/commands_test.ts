import assert from "node:assert/strict";
import manifest from "../../deno.json" with { type: "json" };
import vectors from "../../docs/token-vectors.json" with { type: "json" };
import { ROOT } from "../../scripts/lib/task.ts";
import { Home, onEdge } from "../kit/home.ts";
import { exec, range } from "../kit/process.ts";

Deno.test("credentials are revoked in bulk, by subject or by pepper", async () => {
  const home = await Home.init();
  const old = await home.issueMany(range(2300).map((i) => ({ subject: `user:${i % 2}` })));
  await home.ok("key rotate");
  const fresh = await home.issueMany([{ subject: "user:0" }, { subject: "user:1" }]);
  const verdicts = () =>
    home.verdictsOf({ old0: old[0], old1: old[2299], fresh0: fresh[0], fresh1: fresh[1] });
  assert.equal((await home.ok("credential revoke --subject user:0 --mutation m")).revoked, 1151);
  assert.deepEqual(await verdicts(), { old0: 1, old1: 0, fresh0: 1, fresh1: 0 });
  const later = await home.issue("--subject user:0");
  await home.ok("credential revoke --subject user:0 --mutation m");
  assert.equal((await home.ok(`credential revoke --key ${home.firstKey}`)).revoked, 1150);
  assert.deepEqual(await verdicts(), { old0: 1, old1: 1, fresh0: 1, fresh1: 0 });
  assert.equal(await home.verdict(later.token), 0);
  assert.equal((await home.actions("--action credential.revoke")).length, 2301);

  await home.fails("credential revoke --subject user:typo", 1, "not_found");
  for (
    const line of ["credential revoke", `credential revoke ${later.credentialId} --subject user:1`]
  ) {
    await home.fails(line, 2, "invalid_input");
  }
});

onEdge("credential inspect agrees with the published vectors, and needs no home", async () => {
  const home = new Home();
  for (const { token, credentialId } of vectors.valid) {
    assert.deepEqual(await home.ok("credential inspect", `${token}\n`), {
      scheme: "native",
      credentialId,
      checksum: "ok",
    });
  }
  for (const { token } of vectors.invalid) {
    await home.fails("credential inspect", 1, "denied", token);
  }
  assert.deepEqual(home.list(), []);
});

onEdge("the gitleaks pattern finds issued tokens, and not their look-alikes", async () => {
  const rule = Deno.readTextFileSync(`${ROOT}/deploy/gitleaks/gitleaks.toml`);
  const pattern = new RegExp(/^regex = '''(.*)'''$/m.exec(rule)[1]);
  const home = await Home.init();
  for (const { token } of await home.issueMany(range(200).map(() => ({ subject: "user:a" })))) {
    assert.equal(pattern.exec(`KEY="${token}";`)[1], token);
    for (const other of [token.slice(0, -1), `${token}a`, token.slice(1)]) {
      assert.doesNotMatch(other, pattern);
    }
  }
});

onEdge("typos get a suggestion, bash completes, and each executable has a version", async () => {
  const home = new Home();
  assert.match((await home.run("credential isue")).stderr, /did you mean `issue`/);
  assert.match((await home.run("credential issue --subjet x")).stderr, /did you mean --subject/);
  const complete = (...words) =>
    home.sh(`source <(peppermill completion bash)
    COMP_WORDS=(peppermill ${
      words.join(" ")
    }); COMP_CWORD=${words.length}; _peppermill; echo "\${COMPREPLY[*]}"`);
  assert.equal(await complete("cr"), "credential\n");
  assert.equal(await complete("key", "re"), "references restore\n");
  assert.equal(await complete("credential", "issue", "--not"), "--not-before\n");
  assert.equal(
    await home.sh("peppermill --version; peppermill-gc --version; peppermill-gate --version"),
    `${manifest.version}\n`.repeat(3),
  );
});

onEdge("colour and progress show only on a terminal", async () => {
  const home = await Home.init();
  await home.sh("echo subject,key > keys.csv; echo user:a,sk_0123456789abcdefghij >> keys.csv");
  const run = async (line, terminal, env) => {
    const command = `${home.bin}/peppermill ${line} 2>&1`;
    return (await exec(terminal ? ["script", "-qc", command, "/dev/null"] : ["sh", "-c", command], {
      cwd: home.dir,
      env,
    })).stdout;
  };
  for (const line of ["--help", "credential show x", "import keys < keys.csv"]) {
    assert.ok((await run(line, true, { NO_COLOR: "" })).includes("\x1b["), line);
    assert.ok(!(await run(line, false, { NO_COLOR: "" })).includes("\x1b["), line);
  }
  assert.ok(!(await run("--help", true, { NO_COLOR: "1" })).includes("\x1b["));
  assert.match(await run("import keys < keys.csv", true), /1 rows/);
  assert.match(await run("backup", true), /Redirect it/);
});
