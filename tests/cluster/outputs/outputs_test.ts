// Most tests here run twice: with the output keys in files, and in Vault.
import assert from "node:assert/strict";
import { openOutputs } from "@peppermill/peppermill/outputs";
import { startVault } from "../../../scripts/lib/vault.ts";
import { startPostgres, withPostgres } from "../../kit/cluster.ts";
import { withOutputs } from "../../kit/outputs.ts";
import { clockAt, range, scratch, testWith, until } from "../../kit/process.ts";

const withServer = withPostgres();
let started;
Deno.test.afterAll(async () => await (await started)?.stop());

function test(name, fn) {
  for (const kind of ["files", "vault"]) {
    withServer(`${name} (${kind})`, async (server) => {
      const vault = kind === "vault" ? await (started ??= startVault(scratch())) : undefined;
      await using home = await withOutputs(server, vault);
      /** Deletes a key behind Peppermill's back. */
      home.lose = async (keyId) => {
        if (!vault) return home.sh(`rm output-keys/${keyId}.key`);
        await vault.run(
          "write",
          `transit/keys/peppermill-${keyId}/config`,
          "deletion_allowed=true",
        );
        await vault.run("delete", `transit/keys/peppermill-${keyId}`);
      };
      await fn(home);
    }, kind === "vault" ? ["vault"] : []);
  }
}

const refused = (promise, code) => assert.rejects(promise, { code });

test("an output opens as it was sealed, is stored encrypted, and a second seal replays", async (home) => {
  await refused(home.seal("a"), "not_initialized");
  const first = await home.rotate();
  const metadata = { model: "é", constructor: 3 };
  const sealed = await home.seal("a", "the secret answer", { metadata });
  const large = Uint8Array.from({ length: 1.5 * 2 ** 20 }, (_, i) => i * 7);
  const second = await home.rotate();
  assert.equal(sealed.keyId, first);
  assert.equal((await home.seal("large", large)).keyId, second);
  assert.equal((await home.seal("empty", "")).status, "created");
  assert.equal(await home.text("a"), "the secret answer");
  assert.equal(await home.text("empty"), "");
  assert.deepEqual((await home.outputs.open("a")).metadata, metadata);
  assert.deepEqual((await home.outputs.open("large")).content, large);
  assert.doesNotMatch(
    await home.dump(),
    new RegExp(`secret answer|${new TextEncoder().encode("secret answer").toHex()}`),
  );

  assert.deepEqual(
    await home.seal("a", "the secret answer", { metadata: { constructor: 3, model: "é" } }),
    { ...sealed, status: "existing" },
  );
  for (
    const args of [["another", { metadata }], ["the secret answer"], ["the secret answer", {
      metadata,
      retention: "2h",
    }]]
  ) {
    await refused(home.seal("a", ...args), "mutation_conflict");
  }
  const raced = await Promise.all(range(8).map(() => home.seal("raced")));
  assert.equal(raced.filter(({ status }) => status === "created").length, 1);
  const mistakes = [
    [new Uint8Array(large.length + 1)],
    ["x", { retention: "59m" }],
    ["x", { retention: "366d" }],
    ["x", { metadata: { a: "x".repeat(4096) } }],
    ["x", { ttl: "1h" }],
    [7],
  ];
  for (const args of mistakes) await refused(home.seal("b", ...args), "invalid_input");
  await refused(home.text("b"), "not_found");
});

test("altered ciphertext, metadata or terms fail to open", async (home) => {
  const other = await home.rotate();
  await home.rotate();
  await home.seal("donor");
  const donor = (column) => `${column} = (SELECT ${column} FROM outputs WHERE output_id = 'donor')`;
  const changes = [
    "ciphertext = set_byte(ciphertext, 12, get_byte(ciphertext, 12) # 1)",
    "ciphertext = substr(ciphertext, 1, 20)",
    `metadata = '{"a":1}'`,
    "expires_at = expires_at + 1",
    "sealed_at = 0",
    `key_id = '${other}'`,
    "wrapped_key = 'x'",
    ["ciphertext", "wrapped_key", "sealed_at", "expires_at"].map(donor).join(),
  ];
  for (const [i, change] of changes.entries()) {
    await home.seal(`o${i}`);
    await assert.rejects(home.sql(`UPDATE outputs SET ${change}`), /keep their terms/);
    await home.force(`UPDATE outputs SET ${change} WHERE output_id = 'o${i}'`);
    await refused(home.text(`o${i}`), "output_altered");
  }
});

test("an output key is destroyed only when it is inactive and unused, and then an old dump of its outputs is useless", async (home) => {
  const key = await home.rotate();
  await home.seal("a");
  await home.fails(`retire key ${key}`, 1, "key_in_use");
  const active = await home.rotate();
  await home.fails(`retire key ${key}`, 1, "key_in_use");
  await home.fails("retire key absent", 1, "not_found");
  const dump = await home.dump();
  await home.seal("b");
  await home.expire("output_id = 'a'");
  await home.ok("collect");

  const done = await home.ok(`retire key ${key} --mutation m`);
  assert.deepEqual(Object.keys(done), [
    "status",
    "mutationId",
    "keyId",
    "proof",
    "preparedAt",
    "completedAt",
  ]);
  assert.deepEqual(await home.ok(`retire key ${key} --mutation m`), {
    ...done,
    status: "existing",
  });
  const byId = Object.fromEntries(
    (await home.keys()).map((
      { keyId, state, used, material },
    ) => [keyId, { state, used, material }]),
  );
  assert.deepEqual(byId, {
    [key]: { state: "retired", used: false, material: "absent" },
    [active]: { state: "active", used: true, material: "present" },
  });
  assert.equal(await home.text("b"), "b");

  // Sealing cannot bring the key back, and neither can a dump.
  await assert.rejects(
    home.material.wrap(key, new Uint8Array(32), new Uint8Array(1)),
    /403|no output key/,
  );
  await home.sql("DROP SCHEMA peppermill CASCADE");
  await home.load(dump);
  assert.equal(await home.sql("SELECT output_id FROM outputs WHERE expires_at > now_ms()"), "a");
  await assert.rejects(home.text("a"), /key not found|no output key/);
});

test("material that is missing without a prepare is an error, and so is a KMS without the active key", async (home) => {
  const [lost, destroyed, old, active] = [
    await home.rotate(),
    await home.rotate(),
    await home.rotate(),
    await home.rotate(),
  ];
  await home.lose(lost);
  assert.match(await home.fails(`retire key ${lost}`, 4, "key_unavailable"), /never prepared/);
  assert.equal(await home.sql("SELECT count(*) FROM output_destructions"), "0");
  await home.ok(`retire key ${destroyed} --mutation m`);
  await home.lose(active);
  for (const rest of [old, `${destroyed} --mutation m`]) {
    await home.fails(`retire key ${rest}`, 4, "key_unavailable");
  }
  assert.equal((await home.keys()).find(({ keyId }) => keyId === old).material, "present");
  assert.match(await home.fails("retire rotate", 4, "key_unavailable"), /--active-lost/);
  assert.equal((await home.keys()).length, 4);
  const { keyId } = await home.ok("retire rotate --active-lost");
  assert.equal((await home.seal("a")).keyId, keyId);
});

test("a seal that races a destruction either keeps the key or moves to the next", async (home) => {
  await using app = home.connect("output-app");
  const waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted";
  const key = await home.rotate();
  let destroying;
  await app.begin(async (tx) => {
    await tx`SELECT seal_output('early', ${key}, now_ms(), now_ms() + 3600000, '{}', '', '')`;
    await home.rotate();
    destroying = home.fails(`retire key ${key}`, 1, "key_in_use");
    await until(async () => await home.sql(waiting) === "1");
  });
  await destroying;

  // This seal has wrapped its data key when its key is rotated away and destroyed.
  const doomed = await home.rotate();
  const material = {
    ...home.material,
    async wrap(keyId, ...rest) {
      const wrapped = await home.material.wrap(keyId, ...rest);
      if (keyId === doomed) await home.rotate().then(() => home.ok(`retire key ${doomed}`));
      return wrapped;
    },
  };
  await using late = openOutputs({ config: home.path("config"), material });
  assert.notEqual((await late.seal("late", "late", { retention: "1h" })).keyId, doomed);
  assert.equal(await home.text("late"), "late");

  // And this one's key is gone before it wraps.
  const { keyId } = await home.seal("idle");
  await home.rotate();
  await home.force("DELETE FROM outputs");
  await home.ok(`retire key ${keyId}`);
  assert.equal((await home.seal("woken")).status, "created");
});

testWith(
  ["postgres", "faketime"],
  "by the database's clock an output expires and is collected, unless it is held",
  async () => {
    const clock = `${scratch()}.clock`;
    const setClock = (time) => Deno.writeTextFileSync(clock, time, { mode: 0o644 });
    setClock("+0");
    await using server = await startPostgres([], {
      ...clockAt(),
      FAKETIME_TIMESTAMP_FILE: clock,
      FAKETIME_NO_CACHE: "1",
    });
    await using home = await withOutputs(server);
    await home.rotate();
    for (const i of range(80)) {
      await home.seal(`o${i}`, `content-${i}`, {
        metadata: { about: "private" },
      });
    }
    for (const i of range(40)) await home.outputs.hold(`o${i}`, "case-7");
    await home.seal("live", "live", { retention: "30d" });
    await using gc = home.connect("output-gc");
    await assert.rejects(
      gc`DELETE FROM outputs WHERE output_id = 'live'`,
      /stay while live or held/,
    );
    await assert.rejects(gc`SELECT ciphertext FROM outputs`, /permission denied/);
    const page = () => home.ok("collect").then(({ removed, more }) => ({ removed, more }));
    assert.deepEqual(await page(), { removed: 0, more: false });

    setClock("@2040-01-01 00:00:00");
    await home.fails("collect", 1, "clock_suspect");
    await refused(home.seal("ahead"), "clock_suspect");
    setClock("+2d");
    for (const id of ["o0", "o79"]) await refused(home.text(id), "not_found");
    await refused(home.text("o0", { hold: "another" }), "not_found");
    await refused(home.outputs.hold("o79", "late"), "not_found");
    await home.outputs.hold("o0", "case-7");
    await home.sql("CREATE TABLE public.copy AS SELECT * FROM outputs WHERE output_id = 'o79'");
    assert.deepEqual(await page(), { removed: 32, more: true });
    assert.deepEqual(await page(), { removed: 8, more: false });
    assert.deepEqual(await page(), { removed: 0, more: false });
    assert.equal(await home.text("o0", { hold: "case-7" }), "content-0");
    assert.equal(await home.text("live"), "live");
    await refused(home.seal("o79"), "not_found");
    await home.sql("INSERT INTO outputs TABLE public.copy");
    assert.deepEqual(await page(), { removed: 1, more: false });
    assert.ok(Date.parse((await home.seal("later")).expiresAt) > Date.now() + 2 * 86_400_000);

    await home.outputs.release("o0", "case-7");
    assert.deepEqual(await page(), { removed: 1, more: false });
    assert.match(
      await home.sql("SELECT count(*), min(t::text) FROM output_tombstones t"),
      /^41\|\(o0,o\w+,\d+,\d+\)$/,
    );

    // A jump of the clock removes nothing, until somebody confirms it.
    setClock("+200d");
    await home.fails("collect", 1, "clock_suspect");
    await refused(home.text("live"), "clock_suspect");
    setClock("+3d");
    assert.equal(await home.text("live"), "live");
    setClock("+200d");
    await home.ok("clock confirm");
    assert.deepEqual(await page(), { removed: 2, more: false });
    setClock("+600d");
    await refused(home.seal("after-a-quiet-year"), "clock_suspect");
    await home.ok("clock confirm");
    assert.equal((await home.seal("after-a-quiet-year")).status, "created");
    setClock("@1970-01-02 00:00:00");
    await refused(home.text("o1"), "clock_suspect");
  },
);

withServer(
  "the GC goes on for a bounded number of pages, and a replay removes no more",
  async (server) => {
    await using home = await withOutputs(server);
    await home.rotate();
    for (const i of range(9)) await home.seal(`o${i}`);
    await home.expire("output_id <> 'o0'");
    async function collect(options) {
      const { status, removed, more } = await home.ok(`collect --limit 2 ${options}`);
      return { status, removed, more, left: +await home.sql("SELECT count(*) FROM outputs") };
    }
    assert.deepEqual(await collect("--pages 2 --mutation m"), {
      status: "created",
      removed: 4,
      more: true,
      left: 5,
    });
    assert.deepEqual(await collect("--pages 2 --mutation m"), {
      status: "existing",
      removed: 4,
      more: true,
      left: 5,
    });
    await home.fails("collect --limit 2 --pages 3 --mutation m", 3, "mutation_conflict");
    await home.fails("collect --pages 1001", 2, "invalid_input");
    assert.deepEqual(await collect("--pages 1000"), {
      status: "created",
      removed: 4,
      more: false,
      left: 1,
    });
  },
);
