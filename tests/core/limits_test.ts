// The limits of docs/limits.md, at their edges, just past them, and against input without end.
import assert from "node:assert/strict";
import { Home } from "../kit/home.ts";
import { range } from "../kit/process.ts";

const text = (length) => "a".repeat(length);
const issue = (...words) => [["credential", "issue", "--subject", "user:a", ...words]];
const LINE = '{"subject":"user:a"}';
const ROW = `{"subject":"user:a","key":"${text(30)}"}`;
const importing = (length) => ["import keys", `subject,key\nuser:a,${text(length)}\n`];

/** What is limited, the last size that passes, the first that does not, its refusal, and the command. */
const EDGES = [
  ["the shortest key", 20, 19, /20 characters/, importing],
  ["the longest key", 512, 513, /512 ASCII/, importing],
  ["a subject's ID", 256, 257, /256 char/, (n) => [`identity register user:${"😀".repeat(n)}`]],
  ["a scope", 128, 129, /128 ASCII/, (n) => issue("--scope", text(n))],
  ["scopes", 64, 65, /64 at most/, (n) => issue(...range(n).flatMap((i) => ["--scope", `s${i}`]))],
  ["a name", 200, 201, /200 characters/, (n) => issue("--name", "😀".repeat(n))],
  ["an actor", 200, 201, /200 characters/, (n) => issue("--actor", text(n))],
  ["a mutation ID", 128, 129, /128 letters/, (n) => issue("--mutation", text(n))],
  ["a lifetime", 36_500, 36_501, /--expires/, (n) => issue("--expires", `${n}d`)],
  ["a duration", 100, 101, /100y/, (n) => [`credential list --expiring ${n}y`]],
  ["a rate", 999_999_999, 1e9, /--rate/, (n) => issue("--rate", `${n}/s`)],
  ["a batch's line", 65_536, 65_537, /65536/, (n) => ["credential issue --batch", LINE.padEnd(n)]],
  ["an import's line", 65_536, 65_537, /65536/, (n) => ["import keys", `${ROW.padEnd(n)}\n`]],
  ["a list's page", 1000, 1001, /1 to 1000/, (n) => [`audit list --limit ${n}`]],
  ["a drain's page", 1000, 1001, /1 to 1000/, (n) => [`rollover complete --due --limit ${n}`]],
  ["a GC's page", 1000, 1001, /1 to 1000/, (n) => [`gc acknowledgements --limit ${n}`]],
];

Deno.test("input at a limit is taken, and one past it is refused and changes nothing", async (t) => {
  const home = await Home.init();
  for (const [what, edge, past, message, command] of EDGES) {
    await t.step(what, async () => {
      const [line, stdin] = command(past);
      const before = await home.fingerprint();
      assert.match(await home.fails(line, 2, "invalid_input", stdin), message);
      assert.equal(await home.fingerprint(), before);
      await home.ok(...command(edge));
    });
  }
  for (const length of [20, 512]) assert.equal(await home.verdict(text(length)), 0);
  assert.equal(await home.verdict(text(513)), 1);
});

const ZEROS = "cat /dev/zero";
const KEYSET = "keyset worker --issuer https://id.example --audience workers --amr mfa";

/** What writes without end, what reads it, and the refusal. */
const ENDLESS = [
  [ZEROS, "peppermill credential verify", /too long to be a token|longer than/],
  [ZEROS, "peppermill credential issue --batch", /Line 1 is longer than 65536/],
  [ZEROS, "peppermill import keys", /Line 1 is longer than 65536/],
  ["yes title", "peppermill import keys", /neither JSON Lines nor CSV/],
  ["yes {", "peppermill import keys", /Line 100 is not JSON/],
  [`echo subject,key; echo '"'; yes`, "peppermill import keys", /Line 2 has a quote/],
  [ZEROS, "peppermill-package verify", /longer than 262144/],
  [ZEROS, "peppermill-package fetch --into packages/out", /longer than 262144/],
  [ZEROS, "peppermill-request package install shop", /longer than 262144/],
  [ZEROS, `peppermill-setup ${KEYSET}`, /longer than 1048576/],
];

Deno.test("input without end is refused", async (t) => {
  const home = await Home.init();
  await home.sh(`mkdir -p config; echo '{"keys":[]}' > config/publishers.json`);
  for (const [source, reader, message] of ENDLESS) {
    await t.step(`${source} | ${reader}`, async () => {
      const said = await home.sh(`timeout 60 ${reader} < <(${source}) 2>&1 || echo "exit $?"`);
      assert.match(said, message);
      assert.match(said, /exit 2\n$/);
    });
  }
});

Deno.test("the gate takes a URL and an introspection at their limits, and no longer one", async () => {
  const home = await Home.init();
  const { token } = await home.issue("--scope peppermill:introspect");
  await using gate = await home.gate();
  const url = (n) => gate.status(token, "?scope=".padEnd(n - `${gate.url}/auth`.length, "a"));
  assert.equal(await url(4096), 403);
  assert.equal(await url(4097), 414);

  const introspect = (n) =>
    gate.get("/introspect", {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      body: `token=${token}&padding=`.padEnd(n, "a"),
    });
  assert.equal(JSON.parse((await introspect(8192)).body).active, true);
  const { status, body } = await introspect(8193);
  assert.equal(status, 400);
  assert.match(body, /8192 bytes/);
});

Deno.test("the counts of key references stop at 10,000", async () => {
  const home = await Home.init();
  for (const [more, counted] of [[9999, 9999], [2, 10_000]]) {
    await home.issueMany(range(more).map(() => ({ subject: "user:a" })));
    const { credentials, history, capped } = await home.ok(`key references ${home.firstKey}`);
    assert.deepEqual({ credentials, history, capped }, {
      credentials: counted,
      history: counted,
      capped: counted === 10_000,
    });
  }
});

Deno.test("endless input to restore, and a table of endless columns, are refused at once", async () => {
  const home = await Home.init();
  const wide = `subject,key${",".repeat(255)}\nuser:a,${"k".repeat(20)}\n`;
  assert.match(await home.fails("import keys", 2, "invalid_input", wide), /256 columns/);
  // Deno's shared code cache can itself be larger than the limit, so this run gets its own.
  const said = await home.sh(
    "rm -r state; (ulimit -f 20000; DENO_DIR=$PWD/deno peppermill restore < /dev/zero 2>&1) || true",
  );
  assert.match(said, /not a whole Peppermill backup/);
});
