// Each ceremony holds only what it needs, in every form of build. A probe tries it from the inside.
import assert from "node:assert/strict";
import { bootstrapBundle } from "../../scripts/lib/bundle.ts";
import { baked, script } from "../../scripts/lib/scripts.ts";
import { readSite } from "../../scripts/lib/site.ts";
import { ROOT, runDeno } from "../../scripts/lib/task.ts";
import { CEREMONIES, needsOf } from "../../src/site/ceremonies.ts";
import { EXECUTABLES } from "../../src/site/executables.ts";
import { bootstrapFlags, pinnedFlags } from "../../src/site/flags.ts";
import { grantsOf, isWithin } from "../../src/site/grants.ts";
import { parseSite } from "../../src/site/schema.ts";
import { build, Home } from "../kit/home.ts";
import { inWorker, plantBait, probe } from "../kit/probe.ts";
import { COMPILER, exec, scratch, sh, testWith } from "../kit/process.ts";

const STATE = "read state,write state,read usage";
const OPENS = "change the database";

// Written out, so that a change to the table of ceremonies has to be made twice.
const ALLOWED = {
  "peppermill": {
    "credential list": `${STATE},${OPENS}`,
    "credential issue --subject user:a": `read keyring,read backup,${STATE},${OPENS}`,
    "credential issue --outbox":
      `read keyring,read backup,${STATE},read outbox,write outbox,${OPENS}`,
    "identity disable user:a": `read backup,${STATE},${OPENS}`,
    "key rotate": `read keyring,write keyring,read backup,write backup,${STATE},${OPENS}`,
    "credential inspect": "",
    "no such command": "",
  },
  "peppermill-setup": { "project list": "be owner,reach PostgreSQL", "keyset worker": "" },
  "peppermill-admin": { "audit list": "be admin,reach PostgreSQL" },
  "peppermill-gate": { "": "read keyring,read state,read usage,write usage,listen" },
};

const dropping = await runDeno(["bundle", "--quiet", "src/site/pinned.ts"], { cwd: ROOT });

async function compiled(cwd, flags) {
  await sh(
    `${COMPILER} compile ${
      flags.map((flag) => `'${flag}'`).join(" ")
    } --no-check -o program main.js`,
    { cwd },
  );
}

/** Each makes `program` in `cwd`: that form of the executable, with the probe as its code. */
const FORMS = {
  "a pinned script": (cwd, name, code, site) =>
    write(cwd, { program: script(name, `{${dropping}}${code}`, parseSite(site)) }),
  "a stock script"(cwd, name, code) {
    Deno.mkdirSync(`${cwd}/peppermill.d`);
    // Whoever could make the bootstrap act would find that it has nothing left.
    const afterwards = `addEventListener("unload", () => {
      const held = ["read", "write", "net", "sys"].filter((name) => Deno.permissions.querySync({ name }).state === "granted");
      if (held.length > 0) console.log("The bootstrap holds", held);
    });`;
    write(cwd, {
      "program": script(name, "", readSite(undefined)),
      "peppermill.d/bootstrap.js": bootstrapBundle(parseSite({})) + afterwards,
      [`peppermill.d/${name}.js`]: inWorker(code),
    });
  },
  "a pinned compiled executable"(cwd, name, code, site) {
    write(cwd, { "main.js": baked(name, `{${dropping}}${code}`, parseSite(site)) });
    return compiled(cwd, pinnedFlags(name, parseSite(site)));
  },
  "a stock compiled executable"(cwd, name, code) {
    write(cwd, {
      "main.js": `import { bootstrap } from "./bootstrap.js"; bootstrap("${name}", Deno.args);`,
      "bootstrap.js": bootstrapBundle(parseSite({})),
      [`${name}.js`]: inWorker(code),
    });
    return compiled(cwd, [...bootstrapFlags(name), "--include", `${name}.js`]);
  },
};

function write(cwd, files) {
  for (const [path, text] of Object.entries(files)) {
    Deno.writeTextFileSync(`${cwd}/${path}`, text, { mode: 0o755 });
  }
}

for (const [form, make] of Object.entries(FORMS)) {
  const needs = form.includes("compiled") ? ["compile"] : [];
  testWith(needs, `a ceremony has only its own grants, and regains none, in ${form}`, async () => {
    const home = await Home.init();
    await plantBait(home);
    using other = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    using database = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    const hosts = [`127.0.0.1:${database.addr.port}`];
    const site = { gate: { listen: "127.0.0.1:0" }, postgres: { hosts } };
    Deno.writeTextFileSync(home.path("site.json"), JSON.stringify(site), { mode: 0o644 });
    for (const [name, lines] of Object.entries(ALLOWED)) {
      const cwd = scratch();
      await make(cwd, name, probe(other.addr.port, database.addr.port), site);
      for (const [line, allowed] of Object.entries(lines)) {
        const { stdout, stderr } = await exec([`${cwd}/program`, ...line.split(" ")], {
          cwd: home.dir,
          env: { BAIT: "1", PEPPERMILL_SITE: "site.json" },
        });
        const expected = JSON.stringify(allowed.split(",").filter(Boolean));
        assert.equal(stdout, `${expected}\n`, `${name} ${line}: ${stdout}${stderr}`);
      }
      Deno.removeSync(cwd, { recursive: true });
    }
  });
}

Deno.test("every command has a row in the table, and no row gives more than its executable has", async () => {
  const page = Deno.readTextFileSync(`${ROOT}/docs/commands.md`);
  for (const [, name, section] of page.matchAll(/^## (peppermill\S*)\n(.*?)(?=^## |(?![^]))/gms)) {
    for (const [, words] of section.matchAll(/^### ([a-z -]+)/gm)) {
      if (name === "peppermill-output-retire") continue;
      const rows = Object.keys(CEREMONIES[name]);
      assert.ok(rows.some((row) => `${words.trim()} `.startsWith(`${row} `)), `${name} ${words}`);
    }
  }
  for (const [name, ceremonies] of Object.entries(CEREMONIES)) {
    const all = grantsOf(EXECUTABLES[name], {});
    for (const line of Object.keys(ceremonies)) {
      for (const [kind, list] of Object.entries(grantsOf(needsOf(name, line.split(" ")), {}))) {
        const beyond = list.filter((one) => !all[kind].some((outer) => isWithin(outer, one)));
        assert.deepEqual(beyond, [], `${name} ${line}: ${kind}`);
      }
    }
  }
  const { write } = JSON.parse(await sh(`${build()}/peppermill audit list --permissions`));
  assert.deepEqual(write, ["state", "backup/endings", "keyring/.endings"]);
});
