// After the suites: gathers every secret that they left in its proper file, and searches all that
// was printed, every log and every database for it. Its argument is the scratch folder.
import assert from "node:assert/strict";
import { capture } from "../scripts/lib/task.ts";

const [cwd] = Deno.args;
const sh = (script) => capture("bash", ["-c", script], { cwd, env: { LC_ALL: "C" } });
const named = async (...names) =>
  (await sh(`find . -type f \\( ${names.map((name) => `-name '${name}'`).join(" -o ")} \\)`))
    .split("\n").filter(Boolean).map((path) => Deno.readFileSync(`${cwd}/${path}`));

const texts = (await named("*.url", "*.assertion")).flatMap((bytes) =>
  /:(\w{32,})@|\.([\w-]{80,})$/.exec(new TextDecoder().decode(bytes))?.slice(1).filter(Boolean) ??
    []
);
// Some tests write keys that are not random.
const keys = (await named("*.pepper", "o*.key")).filter((key) =>
  key.length === 32 && new Set(key).size > 24
);
const bytesOf = (text) => new TextEncoder().encode(text);
const secrets = [
  ...texts.map(bytesOf),
  ...keys.flatMap((key) => [
    ...[key.toHex(), key.toBase64().slice(0, 42), `${key}`].map(bytesOf),
    ...key.includes(10) || key.includes(0) ? [] : [key],
  ]),
];

// The search must find these two, or it finds nothing.
const PLANTED = "./planted.stderr";
const token = `pmill_${"a".repeat(16)}_${"b".repeat(49)}`;
Deno.writeFileSync(`${cwd}/${PLANTED}`, await new Blob([secrets[0] ?? "", "\n", token]).bytes());
Deno.writeFileSync(`${cwd}/secrets`, await new Blob(secrets.flatMap((one) => [one, "\n"])).bytes());

// Of PostgreSQL, all but the catalogs of each database, whose changes are in its log anyway.
const PLACES = String
  .raw`-regex '.*\(/state/.*\|/usage/.*\|/data/\(pg_wal/.*\|global/.*\|base/.*/[0-9]+[0-9][0-9][0-9][0-9]\)\|_cache_v2.*\|\.log\|\.stderr\)'`;
const search = (places, how) =>
  sh(`find . -type f \\( ${places} \\) -print0 | xargs -0 -P2 -n500 grep -al ${how}; true`);
const [tokens, others] = await Promise.all([
  search(PLACES, "-P 'pmill_\\w{16}_\\w{43}'"),
  secrets.length > 0 ? search(`${PLACES} -o -name '*.stdout'`, "-F -f secrets") : `${PLANTED}\n`,
]);
// The secrets are the tests' own, so showing where they were found does no harm.
if (others !== `${PLANTED}\n`) {
  console.error(await sh("grep -aF -f secrets all.* | cut -c1-300 | head"));
}
assert.deepEqual({ tokens, others }, { tokens: `${PLANTED}\n`, others: `${PLANTED}\n` });
console.log(
  `No token leaked, and none of ${keys.length} keys and ${texts.length} passwords and assertions.`,
);
