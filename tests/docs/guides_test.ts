// Each page's `sh` blocks run as one script in an empty folder, with its hidden `test:` lines.
import assert from "node:assert/strict";
import { dirname } from "node:path";
import { LAB_TOOLS, openLab } from "../../scripts/lib/lab.ts";
import { regenerate } from "../../scripts/lib/reference.ts";
import { ROOT } from "../../scripts/lib/task.ts";
import { findTool } from "../../scripts/lib/tools.ts";
import { startPostgres } from "../kit/cluster.ts";
import { commandsOf } from "../kit/guides.ts";
import { build, stockBuild } from "../kit/home.ts";
import { clockAt, freePort, scratch, sh, testWith } from "../kit/process.ts";

const names = Array.from(Deno.readDirSync(`${ROOT}/docs`), ({ name }) => `docs/${name}`);
const pages = new Map(
  ["README.md", ...names.filter((name) => name.endsWith(".md"))]
    .map((name) => [name, Deno.readTextFileSync(`${ROOT}/${name}`)]),
);

/** What the hidden lines can call. `unset -f peppermill` ends `weeks_ago`. A login is $PERSON's. */
const prelude = () => `
weeks_ago() { peppermill() { env ${
  Object.entries(clockAt("-40d")).map((pair) => pair.join("=")).join(" ").replace("$", "\\$")
} peppermill "$@"; }; }
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
fails() { if "$@"; then return 1; fi; }
copy_checkout() { (cd '${ROOT}'; cp -r .deno-version deno.json deno.lock cli src scripts "$OLDPWD"); }
peppermill-request() {
  if [ "$1" != login ]; then command peppermill-request "$@"; return; fi
  command peppermill-request "$@" 2>&1 | while read -r word url _; do
    [ "$word" != Open ] || curl -f --cacert config/request/ca.pem "$url&name=$PERSON"
  done
}
qinglong_sample() { deno run -A --no-check '${ROOT}/tests/kit/qinglong.ts' "$@"; }
set -x`;

/** An empty folder with a stock build on PATH, and for a cluster a server with nothing in it. */
function emptyFolder(server) {
  const [gate, database] = [`127.0.0.1:${freePort()}`, server?.address ?? "127.0.0.1:5432"];
  const site = `${scratch()}/site.json`;
  const settings = { gate: { listen: gate }, postgres: { hosts: [database] } };
  Deno.writeTextFileSync(site, JSON.stringify(settings), { mode: 0o644 });
  const psql = server &&
    `; export PATH=${
      dirname(server.program("psql"))
    }:$PATH PGHOST=${server.folder} PGPORT=${server.port} PGUSER=postgres`;
  const enter = `export PEPPERMILL_SITE=${site} PATH=${stockBuild()}:$PATH${psql ?? ""}`;
  return {
    enter,
    gate,
    database,
    [Symbol.asyncDispose]: async () => await server?.[Symbol.asyncDispose](),
  };
}

const SETTINGS = {
  "on the edge": [[], () => emptyFolder()],
  "on a cluster": [["postgres"], async () => emptyFolder(await startPostgres())],
  "in the lab": [LAB_TOOLS, openLab],
};

for (const [name, page] of pages) {
  const script = commandsOf(name);
  // The README's commands are the start test and this run itself.
  if (!script || name === "README.md" || page.includes("<!-- run by tests/deploy -->")) continue;
  const [, kind = "on the edge"] = /<!-- (on a cluster|in the lab) -->/.exec(page) ?? [];
  const [needs, open] = SETTINGS[kind];
  testWith(["faketime", "jq", ...needs], `the commands of ${name} work`, async () => {
    await using setting = await open();
    await sh(
      `PATH=$PATH:${dirname(findTool("jq"))}; ${setting.enter}; ${prelude()}
      ${
        script.replaceAll("127.0.0.1:7480", setting.gate).replaceAll(
          "127.0.0.1:5432",
          setting.database,
        )
      }`,
      { cwd: scratch() },
    );
  });
}

Deno.test("the library's example runs in a project that links the checkout", async () => {
  const [cwd, page] = [scratch(), pages.get("docs/library.md")];
  const block = (language) => new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "ms").exec(page)[1];
  Deno.writeTextFileSync(`${cwd}/deno.json`, block("json").replace("../peppermill", ROOT));
  Deno.writeTextFileSync(`${cwd}/main.ts`, block("ts"));
  const grants = "-R=keyring,backup,state -W=keyring,backup,state --allow-sys=uid";
  assert.equal(await sh(`deno run --check ${grants} main.ts`, { cwd }), "user:alice\n");
});

Deno.test("the generated parts are up to date: `deno task docs` rewrites them", async () => {
  for (const page of pages.values()) assert.equal(page, await regenerate(page, build()));
});

Deno.test("every link leads to a file, and to a heading in it", () => {
  for (const [name, page] of pages) {
    for (const [, path, anchor] of page.matchAll(/\]\((?!http)([^)#]*)(?:#([^)]+))?\)/g)) {
      const target = `${ROOT}/${path ? `${dirname(name)}/${path}` : name}`;
      Deno.statSync(target);
      if (!anchor) continue;
      const heading = new RegExp(`^#+ ${anchor.replaceAll("-", "[- ]")}$`, "im");
      assert.match(Deno.readTextFileSync(target), heading, `${name}: ${path}#${anchor}`);
    }
  }
});

Deno.test("every test that a guarantee cites exists", () => {
  const cited = [...pages.get("docs/guarantees.md").matchAll(/`(\w+(?:\/\w+)+)`: ([^|]+)\|/g)];
  assert.ok(cited.length > 50);
  for (const [, file, title] of cited) {
    const source = Deno.readTextFileSync(`${ROOT}/tests/${file}_test.ts`);
    for (const part of title.split("…")) {
      assert.ok(source.includes(part.trim()), `${file}: ${title}`);
    }
  }
});
