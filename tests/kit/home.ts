// A home in a scratch folder, used through the built executables with their real permissions.
import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { bundle, choices } from "../../scripts/lib/bundle.ts";
import { checkOut } from "../../scripts/lib/released.ts";
import { readSite } from "../../scripts/lib/site.ts";
import { buildScripts, script, writeExecutable } from "../../scripts/lib/scripts.ts";
import { digest } from "../../src/platform/digest.ts";
import { EXECUTABLES } from "../../src/site/executables.ts";
import { parseSite } from "../../src/site/schema.ts";
import { clockAt, exec, jsonLines, SCRATCH, scratch, sh, spawn, testWith } from "./process.ts";

const built = new Map();

/** Each bundle is made once for the whole run. */
function bundled(name, site, format = "") {
  const path = `${SCRATCH}/${
    digest("bundle", `${format}`, name, JSON.stringify(choices(name, site)))
  }`;
  using file = Deno.openSync(path, { create: true, write: true });
  file.lockSync(true);
  if (file.statSync().size === 0) {
    Deno.writeTextFileSync(
      path,
      bundle(name, site, format ? checkOut(format, scratch()) : undefined),
    );
  }
  return Deno.readTextFileSync(path);
}

/** As `build`, with these executables as a released format had them. */
export function buildReleased(format, names, site = {}) {
  const parsed = parseSite({ ...Home.cluster?.site, ...site });
  return build(
    site,
    Object.fromEntries(names.map((name) => [name, bundled(name, parsed, format)])),
  );
}

/** The executables for a site. The default differs from a user's only in taking a free port. */
export function build(site = {}, replacements = {}) {
  site = { ...Home.cluster?.site, ...site };
  const key = JSON.stringify([site, replacements]);
  if (!built.has(key)) {
    const bin = scratch();
    Deno.chmodSync(bin, 0o755);
    const parsed = parseSite({ gate: { listen: "127.0.0.1:0" }, ...site });
    for (const name of Object.keys(EXECUTABLES)) {
      writeExecutable(
        `${bin}/${name}`,
        script(name, replacements[name] ?? bundled(name, parsed), parsed),
      );
    }
    built.set(key, bin);
  }
  return built.get(key);
}

/** The folder of a stock build, which is made once for the whole run. */
export function stockBuild() {
  const bin = `${SCRATCH}/stock`;
  using lock = Deno.openSync(`${bin}.lock`, { create: true, write: true });
  lock.lockSync(true);
  if (lock.statSync().size === 0) {
    buildScripts(bin, readSite(undefined));
    lock.truncateSync(1);
  }
  return bin;
}

/** For a test of what only the edge has, in a file that also runs on a cluster. */
export function onEdge(name, fn, needs = []) {
  if (!Home.cluster) testWith(needs, name, fn);
}

export class Home {
  /** Set while the edge's tests run on a cluster. */
  static cluster;

  programs = { admin: "peppermill", gc: "peppermill-gc", gate: "peppermill-gate" };

  constructor({ dir = scratch(), bin = build(), env = {} } = {}) {
    Object.assign(this, { dir, bin, env });
    this.prepared = Home.cluster?.prepare(this);
  }

  /** Where and under which clock its programs run. */
  async place() {
    if (!Home.cluster) return { cwd: this.dir, env: this.env };
    await this.prepared;
    Home.cluster.setClock(this.env.FAKETIME ?? "+0");
    return { cwd: this.dir, env: {} };
  }

  static async init(options) {
    const home = new Home(options);
    home.firstKey = (await home.ok("init")).keyId;
    return home;
  }

  /** The same home, as seen under another clock. */
  at(time) {
    return Object.assign(Object.create(this), { env: time ? clockAt(time) : {} });
  }

  /** `line` is a list of words, or text to split at spaces. It may start with a program, as in `gc key`. */
  argv(line) {
    const words = Array.isArray(line) ? line : line.split(" ");
    const [role, ...rest] = Object.hasOwn(this.programs, words[0]) ? words : ["admin", ...words];
    return [`${this.bin}/${this.programs[role]}`, ...rest];
  }

  async run(line, stdin, wrapper = []) {
    const place = await this.place();
    return exec([...wrapper, ...this.argv(line)], { ...place, stdin });
  }

  /** Runs a command that must succeed, and returns its JSON Lines. */
  async lines(line, stdin) {
    const { code, stdout, stderr } = await this.run(withJson(line), stdin);
    assert.equal(code, 0, `${line}: ${stderr}${stdout}`);
    assert.equal(stderr, "");
    return jsonLines(stdout);
  }

  async ok(line, stdin) {
    const results = await this.lines(line, stdin);
    assert.equal(results.length, 1);
    return results[0];
  }

  /** Runs a command that must fail with this status and code, and returns its message and hint. */
  async fails(line, status, code, stdin) {
    const result = await this.run(withJson(line), stdin);
    assert.equal(result.code, status, `${line}: ${result.stdout}${result.stderr}`);
    assert.equal(result.stdout, "");
    const { error } = JSON.parse(result.stderr);
    assert.equal(error.code, code, error.message);
    return `${error.message} ${error.hint}`;
  }

  /** The exit status and JSON of a command that reports, whatever the status. */
  async report(line) {
    const { code, stdout, stderr } = await this.run(withJson(line));
    assert.equal(stderr, "");
    return { exit: code, ...JSON.parse(stdout) };
  }

  issue(options = "") {
    return this.ok(
      `credential issue ${options.includes("--subject") ? "" : "--subject user:alice "}${options}`
        .trim(),
    );
  }

  /** Issues many credentials, and returns their results. */
  issueMany(requests) {
    return this.lines(
      "credential issue --batch",
      requests.map((request) => JSON.stringify(request)).join("\n"),
    );
  }

  /** The exit status of `credential verify`: 0 valid, 1 denied, 4 unavailable. */
  async verdict(token) {
    return (await this.run("credential verify", token)).code;
  }

  /** The verdict on each of these tokens or credentials, under its name. */
  verdictsOf(held) {
    return askEach(held, (token) => this.verdict(token));
  }

  async states() {
    return (await this.ok("key list")).keys.map(({ state }) => state);
  }

  async actions(filter = "") {
    return (await this.lines(`audit list --all ${filter}`.trim())).map(({ action }) => action);
  }

  path(name) {
    return `${this.dir}/${name}`;
  }

  read(name) {
    return Deno.readTextFileSync(this.path(name));
  }

  /** The names in a folder, but for the journal of endings and its note. */
  list(folder = ".") {
    return Array.from(Deno.readDirSync(this.path(folder)), ({ name }) => name)
      .filter((name) => !/^\.?endings$/.test(name)).sort();
  }

  /** The same home, used through other executables. */
  through(bin) {
    return Object.assign(Object.create(this), { bin });
  }

  /** A copy of the database, by either store's own means. */
  async backUp() {
    if (this.dump) return this.dump("--clean --if-exists");
    const { code, bytes, stderr } = await this.run("backup");
    assert.equal(code, 0, stderr);
    return bytes;
  }

  /** Loses the database. Gives the input for the `restore` that brings the copy back. */
  async loseFor(copy) {
    await this.prepared;
    if (this.load) return void await this.load(copy);
    for (const name of this.list("state")) Deno.removeSync(this.path(`state/${name}`));
    return copy;
  }

  async goBack(copy, options = "") {
    return this.ok(`restore ${options}`.trim(), await this.loseFor(copy));
  }

  async sh(script) {
    const { cwd, env } = await this.place();
    return sh(script, { cwd, env: { ...env, PATH: `${this.bin}:${Deno.env.get("PATH")}` } });
  }

  /** A digest of every file's name and content but the journal's and the heartbeat's, and on a cluster the length of the audit log. */
  async fingerprint(folders = ".") {
    const files = await this.sh(
      `find ${folders} -type f -not -path '*endings*' -not -name 'heartbeat*' | sort | xargs -r sha256sum`,
    );
    return this.sql && folders === "."
      ? files + await this.sql("SELECT count(*) FROM audit")
      : files;
  }

  database() {
    return new DatabaseSync(this.path("state/peppermill.db"), { timeout: 10_000 });
  }

  /** The rows of a query with one column, as lines, from either store. */
  value(query) {
    if (this.sql) return this.sql(query);
    using db = this.database();
    return db.prepare(query).all().flatMap(Object.values).join("\n");
  }

  /** A gate whose clock `gate.setClock` changes. `elapsing` moves its monotonic clock as well. */
  async gateWithClock(time, { elapsing } = {}) {
    const file = `${scratch()}/clock`;
    function setClock(time) {
      Deno.writeTextFileSync(`${file}.new`, time);
      Deno.renameSync(`${file}.new`, file);
      Home.cluster?.setClock(time);
    }
    setClock(time);
    const gate = await this.at(time).gate({
      ...clockAt(),
      FAKETIME_TIMESTAMP_FILE: file,
      FAKETIME_NO_CACHE: "1",
      FAKETIME_DONT_FAKE_MONOTONIC: elapsing ? "0" : "1",
    });
    return Object.assign(gate, { setClock });
  }

  async gate(env) {
    const place = await this.place();
    const gate = spawn([`${this.bin}/${this.programs.gate}`], { ...place, ...env && { env } });
    [, gate.url] = await gate.waitFor(/Listening on (\S+)\n/);
    gate.get = (path, init) => request(gate.url + path, init);
    gate.auth = (token, query = "") =>
      gate.get(`/auth${query}`, { headers: { authorization: `Bearer ${token}` } });
    gate.status = async (token, query) => (await gate.auth(token, query)).status;
    gate.statuses = (...held) => Promise.all(held.map((one) => gate.status(one.token ?? one)));
    gate.statusesOf = (held) => askEach(held, gate.status);
    return gate;
  }
}

async function askEach(held, ask) {
  const answers = Object.entries(held).map(async (
    [name, one],
  ) => [name, await ask(one.token ?? one)]);
  return Object.fromEntries(await Promise.all(answers));
}

export async function request(url, init) {
  const response = await fetch(url, init);
  return {
    status: response.status,
    headers: Object.fromEntries(response.headers),
    body: await response.text(),
  };
}

function withJson(line) {
  return [...Array.isArray(line) ? line : line.split(" "), "--json"];
}
