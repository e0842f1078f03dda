// Imports that are too large for one transaction, held half way by a pipe that stays open.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { Home } from "../kit/home.ts";
import { range, until } from "../kit/process.ts";

/** More than an import reads ahead, so that it stores some before its input ends. */
const MANY = 10_500;

const newKeys = (count) => range(count).map(() => `sk_example_${randomBytes(16).toString("hex")}`);
const HEADER = "subject,key,expires\n";
const rowsOf = (keys) => keys.map((key) => `user:${key.slice(-2)},${key},3d\n`).join("");
const count = async (home, rows) => +await home.value(`SELECT count(*) FROM ${rows}`);

const findings = async (home) => (await home.report("status")).findings;
const warning = async (home) =>
  (await findings(home)).find(({ code }) => code === "import_unfinished");

/** Starts an import, and gives it these rows and no end of input. */
async function feeding(home, keys, options = []) {
  const [program, ...args] = home.argv(["import", "keys", "--json", ...options]);
  const streams = { stdin: "piped", stdout: "piped", stderr: "piped" };
  const child = new Deno.Command(program, { args, ...streams, ...await home.place() }).spawn();
  const [writer, output] = [child.stdin.getWriter(), child.output()];
  const send = (text) => writer.write(new TextEncoder().encode(text));
  async function finish(last = "") {
    await send(last).catch(() => {});
    await writer.close().catch(() => {});
    const { code, stdout, stderr } = await output;
    return { exit: code, ...JSON.parse(new TextDecoder().decode(code ? stderr : stdout) || "{}") };
  }
  await send(HEADER + rowsOf(keys));
  return {
    send,
    finish,
    signal: (name) => child.kill(name),
    [Symbol.asyncDispose]: () => finish("cut off"),
  };
}

/** The same, once all of these rows are stored. */
async function staged(home, keys) {
  const before = await count(home, "credentials");
  const running = await feeding(home, keys);
  await until(async () => await count(home, "credentials") === before + keys.length);
  return running;
}

async function killed(home, keys) {
  const running = await staged(home, keys);
  running.signal("SIGKILL");
  await running.finish();
}

Deno.test("revocations pass an import that waits for its pipe, and nothing of it shows until it commits", async () => {
  const home = await Home.init();
  const keys = newKeys(MANY);
  const subject = `user:${keys[0].slice(-2)}`;
  const [victim, other] = [await home.issue(), await home.issue(`--subject ${subject}`)];
  await using gate = await home.gate();
  await using dry = await feeding(home, keys, ["--dry-run"]);
  await using running = await staged(home, keys);
  const later = await home.issue();
  const hidden = await home.value(
    "SELECT min(credential_id) FROM credentials WHERE scheme = 'imported'",
  );

  await home.ok(`credential revoke ${victim.credentialId}`);
  assert.equal(await gate.status(victim.token), 401);
  assert.equal(await gate.status(keys[0]), 401);
  // This is what a gate of format 1 reads on the edge.
  if (!Home.cluster) assert.equal(await count(home, "locators"), 0);
  assert.deepEqual(
    (await home.lines("credential list --all --limit 1")).map((one) => one.credentialId),
    [victim, other, later].map((one) => one.credentialId),
  );
  for (const verb of ["credential show", "credential revoke", "rollover start"]) {
    await home.fails(`${verb} ${hidden}`, 1, "not_found");
  }
  assert.deepEqual(
    (await home.lines("identity list --all")).map((one) => one.subject).sort(),
    [subject, "user:alice"].sort(),
  );
  assert.deepEqual((await home.actions()).filter((action) => action.includes("import")), []);
  assert.deepEqual(
    (await findings(home)).map(({ code }) => code).filter((code) => /import|expir/.test(code)),
    ["import_unfinished"],
  );
  assert.equal((await home.ok(`credential revoke --subject ${subject}`)).revoked, 1);
  assert.equal((await home.ok(`credential revoke --key ${home.firstKey}`)).revoked, 1);
  assert.deepEqual(await home.ok("import cleanup"), { completed: 0, discarded: 0, running: 1 });

  assert.equal((await dry.finish(rowsOf([keys[0]]))).imported, MANY);
  const { exit, imported, skipped, mutationId } = await running.finish(rowsOf([keys[0]]));
  assert.deepEqual({ exit, imported, skipped }, { exit: 0, imported: MANY, skipped: 1 });
  assert.equal(await gate.status(keys[0]), 200);
  assert.equal(await gate.status(keys.at(-1)), 200);
  const events = await home.lines("audit list --all --action credential.import");
  assert.equal(events.length, MANY);
  assert.equal(new Set(events.map((one) => one.credentialId)).size, MANY);
  assert.ok(events.every((event) => event.mutationId === mutationId));
  assert.equal(await warning(home), undefined);
  assert.ok((await findings(home)).some(({ code }) => /expir/.test(code)));
});

Deno.test("an import that fails at its last row leaves no credential, and lists no identity", async () => {
  const home = await Home.init();
  const keys = newKeys(MANY);
  const kept = await home.issue();
  await using running = await staged(home, keys);
  const { exit, error } = await running.finish(`user:other,${keys[0]},3d\n`);
  assert.equal(exit, 2);
  assert.match(error.message, /^Line 10502: .* subject differs\.$/);
  const left = { credentials: 1, credential_versions: 1, all_locators: 0, imports: 0 };
  for (const table in left) assert.equal(await count(home, table), left[table], table);
  assert.deepEqual(await home.verdictsOf({ failed: keys[0], kept }), { failed: 1, kept: 0 });

  const subject = `user:${keys[0].slice(-2)}`;
  assert.equal((await home.ok(`identity register ${subject}`)).status, "created");
  assert.equal((await home.lines("identity list --all")).length, 2);
  const far = `${HEADER}${rowsOf([...keys, ...newKeys(2000)])}user:other,${keys[0]},3d\n`;
  assert.match(await home.fails("import keys --dry-run", 2, "invalid_input", far), /^Line 12502/);
});

Deno.test("a pepper that changes during an import fails it, and no drain takes its hidden rows", async () => {
  const home = await Home.init();
  await killed(home, newKeys(MANY));
  await using other = await staged(home, newKeys(MANY));
  await home.ok("key rotate");
  await home.ok(`rollover start --key ${home.firstKey}`);
  assert.equal(await count(home, "handovers"), 0);
  const { exit, error } = await other.finish();
  assert.equal(exit, 3);
  assert.equal(error.message, "The active pepper changed during the import.");
  assert.equal(await count(home, "credentials"), MANY);
  assert.equal(await count(home, "imports"), 1);
});

Deno.test("after a kill, the same import works again, and so does what status advises", async () => {
  const home = await Home.init();
  const [keys, forgotten] = [newKeys(MANY), newKeys(MANY)];
  await killed(home, keys);
  await killed(home, forgotten);
  assert.equal((await home.ok("import keys --dry-run", HEADER + rowsOf(keys))).imported, MANY);
  assert.equal((await home.ok("import keys", HEADER + rowsOf(keys))).imported, MANY);
  assert.deepEqual(
    await home.verdictsOf({ first: keys[0], last: keys.at(-1), forgotten: forgotten[0] }),
    { first: 0, last: 0, forgotten: 1 },
  );

  const { level, fix } = await warning(home);
  assert.equal(level, "warning");
  await home.sh(/`(.*)`/.exec(fix)[1]);
  assert.equal(await warning(home), undefined);
  assert.equal(await count(home, "credentials"), MANY);
});

Deno.test("the events that a kill after the commit left unwritten are written once", async () => {
  const home = await Home.init();
  const keys = newKeys(MANY);
  await killed(home, keys);
  await home.value("UPDATE imports SET state = 'committed'");
  assert.match((await warning(home)).message, /Its tokens work/);
  assert.ok((await home.lines("identity list --all")).length > 200);
  await Promise.all(range(2).map(() => home.ok("import cleanup")));
  assert.equal(await count(home, "audit WHERE action = 'credential.import'"), MANY);
  assert.equal(await home.verdict(keys[0]), 0);
});

Deno.test("of two imports at once, a later one with the same tokens gives way, and neither is harmed", async () => {
  const home = await Home.init();
  const [first, second, small] = [newKeys(MANY), newKeys(MANY), newKeys(2)];
  await using earlier = await staged(home, first);
  const overlapping = HEADER + rowsOf([small[0], first[0]]);
  assert.match(await home.fails("import keys", 3, "conflict", overlapping), /still running/);
  await home.ok("import keys", HEADER + rowsOf([small[1]]));
  assert.deepEqual(
    await home.verdictsOf({ refused: small[0], imported: small[1], hidden: first[0] }),
    { refused: 1, imported: 0, hidden: 1 },
  );

  await using later = await staged(home, second);
  const beats = () => home.value("SELECT beats FROM imports ORDER BY prefix LIMIT 1");
  const [waiting, before] = [earlier.finish(rowsOf([second[0]])), +await beats()];
  await until(async () => +await beats() > before + 8);
  assert.equal((await later.finish()).imported, MANY);
  const { imported, skipped } = await waiting;
  assert.deepEqual({ imported, skipped }, { imported: MANY, skipped: 1 });
  assert.deepEqual(await home.verdictsOf({ first: first[0], second: second[0] }), {
    first: 0,
    second: 0,
  });
});

Deno.test("an import whose database has lost one of its pieces imports nothing", async () => {
  const home = await Home.init();
  const keys = newKeys(MANY);
  await using running = await staged(home, keys);
  await until(async () => +await home.value("SELECT beats FROM imports") > 0);
  await home.value("UPDATE imports SET beats = 0");
  assert.equal((await running.finish()).exit, 3);
  assert.equal(await home.verdict(keys[0]), 1);
});

Deno.test("the table of imports can neither hide nor delete a credential that was ever visible", async () => {
  const home = await Home.init();
  const [key] = newKeys(1);
  await home.ok("import keys", HEADER + rowsOf([key]));
  const prefix = (await home.ok("credential verify", key)).credentialId.slice(0, 11);
  await using admin = home.connect?.("admin");
  const run = async (statement) => await (admin?.unsafe(statement) ?? home.value(statement));
  const begin = (prefix, state) =>
    run(`INSERT INTO imports VALUES ('${prefix}', '${state}', 0, '', 0, 'a', NULL, NULL, 'm')`);
  const columns =
    "version, state, subject, key_id, digest, scopes, not_before, expires_at, created_at";
  const copy = (id, scheme) =>
    run(`INSERT INTO credential_versions (credential_id, scheme, ${columns})
      SELECT '${id}', '${scheme}', ${columns} FROM credentials LIMIT 1`);

  await assert.rejects(begin(prefix, "abandoned"), /cannot hide history/);
  await assert.rejects(begin("z", "abandoned"), /check constraint/i);
  await begin("zzzzzzzzzzz", "abandoned");
  await assert.rejects(run("UPDATE imports SET settled_through = '~'"), /cannot be deleted/);
  await assert.rejects(copy("zzzzzzzzzzz00000", "native"), /only new imported keys/);
  await copy("zzzzzzzzzzz00000", "imported");
  await assert.rejects(run("DELETE FROM imports"), /outlast what they hide/);
  await begin("yyyyyyyyyyy", "committed");
  await assert.rejects(run("UPDATE imports SET state = 'abandoned'"), /decided once/);
  for (const table of ["credential_versions", "all_locators"]) {
    await assert.rejects(run(`DELETE FROM ${table}`), /cannot be deleted|permission denied/);
  }
  assert.equal(await home.verdict(key), 0);
});
