import assert from "node:assert/strict";
import { minify } from "../../scripts/lib/bundle.ts";
import { ROOT, runDeno } from "../../scripts/lib/task.ts";
import { ROLE_NAMES } from "../../src/cluster/postgres/roles.ts";
import { EXECUTABLES } from "../../src/site/executables.ts";
import { pinnedFlags } from "../../src/site/flags.ts";
import { parseSite, parseSiteFile } from "../../src/site/schema.ts";
import { build, Home } from "../kit/home.ts";
import { plantBait, probe } from "../kit/probe.ts";
import { COMPILER, exec, freePort, scratch, sh, spawn, testWith } from "../kit/process.ts";

// Written out, so that a change to the table of permissions has to be made twice.
const ALLOWED = {
  "peppermill":
    "read keyring,write keyring,read backup,write backup,read state,write state,read usage,read outbox,write outbox,read import,change the database",
  "peppermill-gate": "read keyring,read state,read usage,write usage,listen",
  "peppermill-gc":
    "read keyring,write keyring,read backup,write backup,read state,write state,read usage,change the database",
  "peppermill-setup": `${
    ["", "/request", "/kms"].map((below) => `read config${below},write config${below}`)
  },be owner,${ROLE_NAMES.map((role) => `be ${role}`)},reach PostgreSQL`,
  "peppermill-admin":
    "read keyring,write keyring,read backup,write backup,read outbox,write outbox,read import,be admin,reach PostgreSQL",
  "peppermill-cluster-gate": "read keyring,be runtime,reach PostgreSQL,listen",
  "peppermill-cluster-gc":
    "read keyring,write keyring,read backup,write backup,be key-gc,reach PostgreSQL",
  "peppermill-kubernetes": `read keyring,${
    ROLE_NAMES.map((role) => `be ${role}`)
  },reach PostgreSQL`,
  "peppermill-deliver":
    "read keyring,read stages,write stages,read workers,write workers,be admin,reach PostgreSQL",
  "peppermill-request": "read config/request,write config/request",
  "peppermill-worker-manager": "be worker-manager,reach PostgreSQL,listen",
  "peppermill-worker-executor": "read keyring,read import,be worker-executor,reach PostgreSQL",
  "peppermill-package": "read packages,write packages",
  "peppermill-package-manager": "be package-manager,reach PostgreSQL,listen",
  "peppermill-package-executor": "be package-executor,reach PostgreSQL",
  "peppermill-output-gc": "be output-gc,reach PostgreSQL",
  "peppermill-output-retire":
    "read output-keys,write output-keys,be output-retire,reach PostgreSQL",
};

Deno.test("each built executable is denied all but its own authority", async () => {
  const home = await Home.init();
  await plantBait(home);
  await home.sh("echo 'console.log(`preloaded`)' > preload.cjs");
  using other = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  using database = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const manager = { listen: "127.0.0.1:0", address: `127.0.0.1:${freePort()}` };
  const bin = build({
    postgres: { hosts: [`127.0.0.1:${database.addr.port}`] },
    managers: { worker: manager, package: manager },
  });
  assert.deepEqual(Object.keys(ALLOWED), Object.keys(EXECUTABLES));
  for (const [name, allowed] of Object.entries(ALLOWED)) {
    const launcher = Deno.readTextFileSync(`${bin}/${name}`).split("\n", 2).join("\n");
    const path = `${scratch()}/${name}`;
    Deno.writeTextFileSync(path, `${launcher}\n${probe(other.addr.port, database.addr.port)}`);
    const env = { BAIT: "1", NODE_OPTIONS: `--require ${home.path("preload.cjs")}` };
    const { stdout, stderr } = await exec(["sh", path], { cwd: home.dir, env });
    assert.equal(stdout, `${JSON.stringify(allowed.split(","))}\n`, stderr);
  }
});

Deno.test("no executable has a grant without a list", () => {
  for (const name of Object.keys(EXECUTABLES)) {
    const flags = pinnedFlags(name, parseSite({}));
    assert.ok(flags.includes("--no-prompt") && flags.includes("--ignore-env"));
    for (const flag of flags.filter((flag) => /^(-A|--allow)/.test(flag))) {
      assert.match(flag, /^--allow-(read|write|net|sys)=.+/);
    }
  }
});

Deno.test("minifying drops no `using`, on which the wiping of keys depends", () => {
  const code = "globalThis.use = (open) => { using key = open(); return key.sign(); }";
  assert.match(minify(code), /using /);
});

Deno.test("a refusal by the sandbox names the site setting", async () => {
  const home = await Home.init();
  const said = await home.fails("import qinglong --database elsewhere.db", 4, "sandbox_refused");
  assert.match(said, /elsewhere\.db.*`folders` in the site/);
});

Deno.test("a site with a mistake is refused, and the mistake is named", () => {
  const cases = [
    [{ folders: { keyrings: "a" } }, /folders.keyrings is not one of/],
    [{ folders: { backup: "keyring/copies" } }, /folders.backup lies within folders.keyring/],
    [{ folders: { usage: "." } }, /lies within folders.usage/],
    [{ folders: { state: "a,/" } }, /without commas/],
    [{ gate: { listen: "7480" } }, /host:port/],
    [{ sqlite: { journal: "off" } }, /wal, rollback/],
  ];
  for (const [site, message] of cases) {
    assert.throws(
      () => parseSiteFile(new TextEncoder().encode(JSON.stringify(site)), "It"),
      message,
    );
  }
});

/** init → issue → gate in an empty folder, with nothing on PATH but `path`. */
async function firstSteps(bin, path) {
  const options = { cwd: scratch(), clearEnv: true, env: { PATH: path, HOME: scratch() } };
  const run = (...args) => exec([`${bin}/peppermill`, ...args], options);
  assert.equal((await run("init")).stderr, "");
  const { token } = JSON.parse(
    (await run("credential", "issue", "--subject", "user:a", "--json")).stdout,
  );
  await using gate = spawn([`${bin}/peppermill-gate`], options);
  const [, url] = await gate.waitFor(/Listening on (\S+)\n/);
  for (const [key, status] of [[token, 200], [token.slice(1), 401]]) {
    const response = await fetch(`${url}/auth`, { headers: { "x-api-key": key } });
    await response.text();
    assert.equal(response.status, status);
  }
  assert.match((await run("import", "qinglong", "--database", "outside.db")).stderr, /sandbox/);
}

function siteFile() {
  const path = `${scratch()}/site.json`;
  Deno.writeTextFileSync(path, `\ufeff{"gate": {"listen": "127.0.0.1:${freePort()}"}}\r\n`);
  return path;
}

testWith(
  ["compile"],
  "compiled executables work in an empty folder with no Deno on PATH",
  async () => {
    const out = scratch();
    const options = `--site ${siteFile()} --deno ${COMPILER} --out ${out}`;
    await sh(`deno task compile ${options} peppermill peppermill-gate`, { cwd: ROOT });
    await firstSteps(out, scratch());
    Deno.removeSync(out, { recursive: true });
  },
);

Deno.test("installed scripts work with no Deno on PATH", async () => {
  const [prefix, path] = [scratch(), scratch()];
  await runDeno(["task", "install", "--prefix", prefix, "--site", siteFile()], { cwd: ROOT });
  await sh(`ln -s "$(type -P dirname)" "$(type -P readlink)" ${path}`);
  await firstSteps(`${prefix}/bin`, path);
  Deno.removeSync(prefix, { recursive: true });
});

Deno.test("deno task start, in a fresh copy, prints a curl line that works", async () => {
  const copy = scratch();
  await sh(`cp -r .deno-version deno.json deno.lock cli src scripts ${copy}`, { cwd: ROOT });
  for (const _ of ["first", "again"]) {
    await using start = spawn([Deno.execPath(), "task", "start", "--site", siteFile()], {
      cwd: copy,
    });
    const [curl] = await start.waitFor(/curl .*\n/);
    assert.match(await sh(curl), /^HTTP\/1.1 200.*x-auth-subject: user:demo/si);
  }
});
