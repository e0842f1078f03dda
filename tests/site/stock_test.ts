// A stock build takes its site at start, and then behaves as a pinned one does.
import { Ajv } from "ajv";
import assert from "node:assert/strict";
import manifest from "../../deno.json" with { type: "json" };
import { siteSchema } from "../../scripts/lib/site_schema.ts";
import { ROOT } from "../../scripts/lib/task.ts";
import { EXECUTABLES } from "../../src/site/executables.ts";
import { parseSiteFile } from "../../src/site/schema.ts";
import { readyCluster, withPostgres } from "../kit/cluster.ts";
import { build, Home, stockBuild } from "../kit/home.ts";
import { COMPILER, exec, scratch, sh, testWith } from "../kit/process.ts";

function writeSite(home, name, site) {
  const text = typeof site === "string" ? site : JSON.stringify(site);
  Deno.writeTextFileSync(home.path(name), text, { mode: 0o644 });
}

const stockHome = (env) => new Home({ bin: stockBuild(), env });

testWith(
  ["mounts"],
  "the site is the first of the flag, the variable, the folder's and the system's",
  async () => {
    const home = stockHome();
    for (const name of ["flag", "variable", "peppermill", "system"]) {
      writeSite(home, `${name}.json`, { home: name });
    }
    const script = `mkdir upper work
    mount -t overlay overlay -o lowerdir=/etc,upperdir=upper,workdir=work /etc
    install -D system.json /etc/peppermill/site.json; chmod 644 /etc/peppermill/site.json
    home() { peppermill "$@" --permissions | grep -m1 -o '[a-z]*/*usage'; }
    export PEPPERMILL_SITE=variable.json
    home --site flag.json audit list; home audit list --site=flag.json; home audit list
    PEPPERMILL_SITE=; home audit list
    rm peppermill.json; home audit list
    rm /etc/peppermill/site.json; home audit list`;
    Deno.writeTextFileSync(home.path("script"), script);
    assert.equal(
      await home.sh("unshare --mount bash -eu script"),
      "flag/usage\nflag/usage\nvariable/usage\npeppermill/usage\nsystem/usage\nusage\n",
    );
  },
);

testWith(
  ["root"],
  "a site that somebody else could have changed is refused, and nothing is made",
  async () => {
    const home = stockHome();
    await home.sh(`umask 022; mkdir -m 700 state real; ln -s real linked
    for name in open group theirs state/own fine; do echo '{}' > $name.json; done
    chmod 646 open.json; chmod 664 group.json; chown 65534 theirs.json
    ln -s state/own.json link.json; ln -s ../fine.json state/link.json
    mkdir real/outbox; echo '{"home": "linked"}' > real/outbox/site.json
    echo '{"outputs": {"adapter": "own.ts"}}' > adapter.json; head -c 2M /dev/zero > large.json`);
    const cases = {
      "open.json": /other users can write it/,
      "group.json": /other users can write it/,
      "theirs.json": /user 65534 owns it/,
      "state/own.json": /lies in \S+\/state, where an executable can write/,
      "link.json": /lies in \S+\/state/,
      "state/link.json": /lies in \S+\/state/,
      "real/outbox/site.json": /lies in \S+\/outbox/,
      "adapter.json": /adapter of your own/,
      "large.json": /not a file of up to/,
      "state": /not a file/,
      "missing.json": /No such file/,
    };
    for (const [path, reason] of Object.entries(cases)) {
      assert.match(await home.fails(`init --site ${path}`, 4, "site_refused"), reason, path);
    }
    await home.sh("ln -s nowhere peppermill.json");
    await home.fails("init", 4, "site_refused");
    await home.sh("test ! -e keyring");
    await home.ok("init --site fine.json");
  },
);

Deno.test("a site that is malformed is named, and one as Windows saves it is read", async () => {
  const home = stockHome();
  const cases = [
    ["", /site.json is empty/],
    ['{"home": "a",}', /site.json is not JSON/],
    ["null", /must be an object/],
    ['{"Home": "a"}', /Home is not one of the fields/],
    ['{"gate": {"listen": 7480}}', /gate.listen must be host:port/],
    ['{"gate": {"listen": "a:b:c"}}', /gate.listen must be host:port/],
    ['{"postgres": {"hosts": ["[::1"]}}', /postgres.hosts.0 must be host:port/],
    ['{"folders": {"usage": "state/usage"}}', /lies within folders.state/],
    ['{"home": "a\\u0000b"}', /control characters/],
  ];
  for (const [text, message] of cases) {
    writeSite(home, "site.json", text);
    for (const program of ["peppermill site check", "peppermill-gate", "peppermill-admin status"]) {
      const said = await home.sh(`${program} --site site.json 2>&1 || echo $?`);
      assert.match(
        said,
        new RegExp(`^error: .*${message.source}.*\\n2\\n$`),
        `${program}: ${said}`,
      );
    }
  }
  writeSite(home, "site.json", '\ufeff{\r\n  "home": "./a//b/"\r\n}\r\n');
  await home.sh("mkdir -p a/b; peppermill init --site site.json; test -d a/b/keyring");
});

Deno.test("site check shows what each executable would get, and a pinned build refuses a site", async () => {
  const home = stockHome();
  writeSite(home, "a.json", { gate: { listen: "[::1]:80" }, postgres: { hosts: ["db:5432"] } });
  const { site, executables } = await home.ok("site check a.json");
  assert.equal(site, "a.json");
  assert.deepEqual(executables.map(({ name }) => name), Object.keys(EXECUTABLES));
  for (const { name, ...grants } of executables) {
    assert.deepEqual(
      JSON.parse(await home.sh(`${name} --permissions --site a.json`)),
      grants,
      name,
    );
  }
  assert.match(await home.sh("peppermill site check --site a.json"), /reaches +\[::1\]:80 db:5432/);
  assert.match(await home.sh("peppermill site check"), /^The built-in site is valid/);

  const pinned = new Home({ dir: home.dir, bin: build(), env: { PEPPERMILL_SITE: "a.json" } });
  assert.match(
    await pinned.fails("init --site a.json", 2, "invalid_input"),
    /already has its site/,
  );
  assert.doesNotMatch(await pinned.sh("peppermill-gate --permissions"), /::1/);
});

/** Exit statuses, stdin, signals and a refusal by the sandbox, with the site in the working directory. */
async function behaves(bin) {
  const home = new Home({ bin });
  writeSite(home, "peppermill.json", { home: "here", gate: { listen: "127.0.0.1:0" } });
  await home.sh("mkdir here");
  await home.ok("init");
  const { token, credentialId } = await home.issue();
  assert.equal(await home.verdict(token), 0);
  await home.fails("credential show nothing", 1, "not_found");
  await home.fails("credential issue", 2, "invalid_input");
  await home.fails(`credential rotate ${credentialId} --expect-version 9`, 3, "conflict");
  await home.fails("import qinglong --database elsewhere.db", 4, "sandbox_refused");
  assert.equal(
    (await home.ok("import keys", "subject,key\nuser:b,Zk3vPq8xLm2nRt7wYb4cHd9s\n")).imported,
    1,
  );
  await home.sh("peppermill backup > copy; rm -r here/state; peppermill restore < copy");
  assert.equal(await home.sh("peppermill --version | head -c 99"), `${manifest.version}\n`);
  for (const signal of ["SIGTERM", "SIGINT"]) {
    const gate = await home.gate();
    assert.equal(await gate.status(token), 200);
    assert.equal((await gate.stop(signal)).code, 0, signal);
  }
  // A command has no handler, so a signal ends it while it waits for its input.
  const waiting = "sleep 2 | timeout --preserve-status 1 peppermill credential verify || echo $?";
  assert.equal(await home.sh(waiting), "143\n");
}

Deno.test("a stock script with a site has a pinned one's statuses, stdin and signals", () =>
  behaves(stockBuild()));

testWith(
  ["compile"],
  "so has a stock compiled executable, which also runs with no site",
  async () => {
    const out = scratch();
    await sh(`deno task compile --deno ${COMPILER} --out ${out} peppermill peppermill-gate`, {
      cwd: ROOT,
    });
    await behaves(out);
    await sh(`${out}/peppermill init; test -d keyring`, { cwd: scratch() });
    Deno.removeSync(out, { recursive: true });
  },
);

withPostgres()("a stock build works on a cluster, over TCP and over a socket", async (server) => {
  const socket = {
    hosts: [`${server.folder}/.s.PGSQL.${server.port}`],
    place: (name) => `/${name}?host=${server.folder}&port=${server.port}`,
  };
  for (const options of [{ hosts: [server.address] }, socket]) {
    const home = await readyCluster(server, options);
    writeSite(home, "peppermill.json", {
      gate: { listen: "127.0.0.1:0" },
      postgres: { hosts: options.hosts },
    });
    home.bin = stockBuild();
    await home.sh(
      "mkdir workers; peppermill-deliver issue worker:a --file workers/a; peppermill-output-retire rotate",
    );
    await using gate = await home.gate();
    assert.equal(await gate.status(home.read("workers/a")), 200);
    writeSite(home, "peppermill.json", { postgres: { hosts: ["127.0.0.1:1"] } });
    await home.fails("key list", 4, "sandbox_refused");
  }
});

Deno.test("the JSON Schema is up to date, and takes each example site and no misspelt one", () => {
  const text = Deno.readTextFileSync(`${ROOT}/deploy/site.schema.json`);
  assert.equal(text, siteSchema(), "`deno task docs` rewrites it");
  const validate = new Ajv().compile(JSON.parse(text));
  for (const { name } of Deno.readDirSync(`${ROOT}/deploy/sites`)) {
    const { file } = parseSiteFile(Deno.readFileSync(`${ROOT}/deploy/sites/${name}`), name);
    assert.ok(validate(file), `${name}: ${JSON.stringify(validate.errors)}`);
  }
  const wrong = [{ folder: {} }, { gate: { listen: 1 } }, { sqlite: { journal: "off" } }, {
    kubernetes: {},
  }];
  for (const site of wrong) assert.equal(validate(site), false, JSON.stringify(site));
});

Deno.test("every task answers --help, and starts nothing", async () => {
  for (const name of Object.keys(manifest.tasks)) {
    const { code, stdout } = await exec(
      ["timeout", "60", Deno.execPath(), "task", name, "--help"],
      { cwd: ROOT },
    );
    assert.deepEqual({ code, starts: stdout.split(/\s/, 3).join(" ") }, {
      code: 0,
      starts: `deno task ${name}`,
    });
  }
});
