// After the suites: searches what they printed, logged and stored for tokens, and for the secrets
// that lay in their proper files. Its argument is the scratch folder.
import assert from "node:assert/strict";
import { capture } from "../scripts/lib/task.ts";

const [cwd] = Deno.args;
const sh = (script) => capture("bash", ["-c", script], { cwd, env: { LC_ALL: "C" } });
const bytesOf = (text) => new TextEncoder().encode(text);

/**
 * Native tokens, QingLong's, and the API keys that the tests import. `deno task start` shows a token
 * on purpose, in a `curl` line.
 */
const TOKEN = String
  .raw`(?<!curl -i -H .Authorization: Bearer )pmill_\w{16}_\w{43}|ql3c_[\w.:-]{45}|sk_example_[\w-]{16}`;
const SAMPLE_TOKENS = [`pmill_${"a".repeat(16)}_`, "ql3c_a_", "sk_example_"]
  .map((start) => start + "b".repeat(43));

const SEARCHED_PATHS = [
  /\.(log|stderr|stdout)$|\/(state|usage|endings)\/|\/\.endings$|_cache_v2/,
  // Of PostgreSQL, all but the catalogs of each database, whose changes are in its log anyway.
  /\/data\/(pg_wal\/|global\/|base\/.*\/\d{5,}$)/,
  /-(wal|journal)$/,
];
/** How Peppermill's databases and backups, its exports, and PostgreSQL's dumps begin. */
const SEARCHED_CONTENTS =
  /^(SQLite format 3.{53}pmil|\{"peppermill":|PGDMP|--\n-- PostgreSQL database dump)/s;

function isSearched(path) {
  if (SEARCHED_PATHS.some((pattern) => pattern.test(path))) return true;
  if (/\/data\/base\//.test(path)) return false;
  try {
    using file = Deno.openSync(`${cwd}/${path}`);
    const start = new Uint8Array(72);
    file.readSync(start);
    return SEARCHED_CONTENTS.test(String.fromCharCode(...start));
  } catch {
    // Some tests leave a file that cannot be read.
    return false;
  }
}

// tests/kit/process.ts has copied those files which a later command deleted or replaced.
const files = (await sh("find . -type f -print0")).split("\0").filter(Boolean);
const contentsOf = (pattern) =>
  files.filter((path) => pattern.test(path)).map((path) => Deno.readFileSync(`${cwd}/${path}`));
// Some tests write secrets that are not random, and that could be found anywhere.
const texts = new Set(
  contentsOf(/\.(url|assertion)$/)
    .flatMap((bytes) =>
      /:(\w{32,})@|\.([\w-]{80,})$/.exec(new TextDecoder().decode(bytes))?.slice(1)
    )
    .filter((text) => new Set(text).size > 8),
);
const peppers = new Map(
  contentsOf(/\.pepper$|\/o[^/]*\.key$/)
    .filter((bytes) => bytes.length === 32 && new Set(bytes).size > 24)
    .map((bytes) => [bytes.toHex(), bytes]),
);
const secrets = [
  ...texts.values().map(bytesOf),
  ...peppers.entries().flatMap(([hex, bytes]) => {
    const base64 = ["base64", "base64url"].map((alphabet) =>
      bytes.toBase64({ alphabet }).slice(0, 42)
    );
    // grep cannot take a pattern that holds a newline or a NUL.
    const raw = bytes.includes(10) || bytes.includes(0) ? [] : [bytes];
    return [...[hex, ...new Set(base64), `${bytes}`].map(bytesOf), ...raw];
  }),
  bytesOf("a planted secret"),
];
Deno.writeFileSync(`${cwd}/secrets`, await new Blob(secrets.flatMap((one) => [one, "\n"])).bytes());

// The search must find these planted leaks, or its finding nothing else would prove nothing.
const planted = {
  "./planted.stdout": [SAMPLE_TOKENS[0], secrets[0]],
  "./planted.export": ['{"peppermill":', SAMPLE_TOKENS[1], secrets.at(-1)],
  "./planted.backup": ["SQLite format 3".padEnd(68), "pmil", SAMPLE_TOKENS[2], secrets.at(-1)],
};
for (const [path, parts] of Object.entries(planted)) {
  Deno.writeFileSync(`${cwd}/${path}`, await new Blob(parts).bytes());
}
const expected = Object.keys(planted).sort();
const searched = [...new Set([...files, ...expected])].filter(isSearched);

async function search(list, paths, how) {
  Deno.writeTextFileSync(`${cwd}/${list}`, paths.join("\0"));
  const found = await sh(`xargs -0 -P2 -n500 grep -al ${how} < ${list}; true`);
  return found.split("\n").filter(Boolean).sort();
}

const tokenless = searched.filter((path) => path !== "./with_tokens.stdout");
const [withToken, withSecret] = await Promise.all([
  search("tokens.list", tokenless, `-P '${TOKEN}'`),
  search("secrets.list", searched, "-F -f secrets"),
]);
// The secrets are the tests' own, so showing the lines that printed them does no harm.
if (withToken.length + withSecret.length > 2 * expected.length) {
  const lines = `grep -aP '${TOKEN}' all.*; grep -aF -f secrets all.* with_tokens.stdout`;
  console.error(await sh(`(${lines}) | cut -c1-300 | head`));
}
assert.deepEqual({ withToken, withSecret }, { withToken: expected, withSecret: expected });
console.log(
  `${searched.length} files hold no token, and none of ${peppers.size} peppers and output keys ` +
    `and ${texts.size} passwords and assertions.`,
);
