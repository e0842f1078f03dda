import assert from "node:assert/strict";
import { FORMAT } from "../../src/core/ledger/format.ts";
import { MIGRATIONS } from "../../src/core/sqlite/migrations.ts";
import { build, Home } from "../kit/home.ts";

Deno.test("a database from a newer release is refused untouched, also by a running gate", async () => {
  assert.equal(MIGRATIONS.length, FORMAT);
  const home = await Home.init();
  const { token } = await home.issue();
  {
    await using gate = await home.gate();
    assert.equal(await gate.status(token), 200);
    using db = home.database();
    db.exec(`PRAGMA user_version = ${FORMAT + 1}`);
    db.exec(
      `INSERT INTO audit (at, action, actor, mutation_id) VALUES (${
        Date.now() + 1
      }, 'new', 'a', 'm')`,
    );
    assert.equal(await gate.status(token), 503);
  }
  const files = "keyring backup state/peppermill.db";
  await home.run("key list");
  const before = await home.fingerprint(files);
  for (const line of ["init", "key rotate", "credential verify", "gc acknowledgements"]) {
    await home.fails(line, 4, "store_newer", token);
  }
  await assert.rejects(home.gate(), /newer release/);
  assert.equal(await home.fingerprint(files), before);
});

Deno.test("init leaves another program's database alone", async () => {
  const home = new Home();
  await home.sh("umask 077; mkdir state; touch state/peppermill.db");
  {
    using db = home.database();
    db.exec("CREATE TABLE theirs (a)");
  }
  const before = await home.fingerprint();
  assert.match(await home.fails("init", 4, "store_unavailable"), /not a Peppermill database/);
  assert.equal(await home.fingerprint(), before);
});

Deno.test("the database itself refuses to rewrite history or to break the rules of peppers", async () => {
  const home = await Home.init();
  const { credentialId } = await home.issue();
  await home.ok(`rollover start ${credentialId}`);
  await home.ok(`credential revoke ${credentialId}`);
  await home.ok("identity disable user:alice");
  await home.ok("key rotate");
  await home.ok(`gc discard ${(await home.ok("key stage")).keyId}`);
  const staged = (await home.ok("key stage")).keyId;
  using db = home.database();

  const history = {
    audit: "actor",
    mutations: "result",
    credential_versions: "digest",
    identities: "subject",
    identity_changes: "subject",
    activations: "digest",
    handover_steps: "digest",
    destructions: "terms",
    credentials: "digest",
    keys: "digest",
    handovers: "fingerprint",
  };
  for (const [table, column] of Object.entries(history)) {
    assert.throws(
      () => db.exec(`UPDATE ${table} SET ${column} = 'x'`),
      /cannot|only|once|order|keep/,
      table,
    );
    assert.throws(
      () => db.exec(`DELETE FROM ${table}`),
      /cannot be deleted|only by compaction/,
      table,
    );
  }

  const version = (id, number, key) =>
    `INSERT INTO credential_versions SELECT NULL, '${id}', ${number}, 'active', scheme, subject, ${key},
      digest, scopes, name, rate, not_before, expires_at, created_at FROM credential_versions LIMIT 1`;
  const active = "(SELECT key_id FROM keys WHERE state = 'active')";
  const activation = (changes) => {
    const { generation, previous, digest, proof } = {
      generation: 3,
      previous: active,
      digest: "digest",
      proof: "backup_proof",
      ...changes,
    };
    return `INSERT INTO activations SELECT ${generation}, key_id, ${previous}, ${digest}, ${proof}, 0 FROM keys WHERE key_id = '${staged}'`;
  };
  const refused = [
    [
      `UPDATE keys SET state = 'active', generation = 9 WHERE key_id = '${staged}'`,
      /only move forward/,
    ],
    ["UPDATE keys SET state = 'retired' WHERE state = 'active'", /only move forward/],
    [version("new", 1, `'${home.firstKey}'`), /active key/],
    [version("new", 1, "'absent'"), /FOREIGN KEY/],
    [version(credentialId, 3, active), /until revoked/],
    [activation({ generation: 4 }), /does not match/],
    [activation({ previous: "NULL" }), /does not match/],
    [activation({ digest: "'x'" }), /does not match/],
    [activation({ proof: "'x'" }), /does not match/],
  ];
  for (const [statement, reason] of refused) {
    assert.throws(() => db.exec(statement), reason, statement);
  }
  db.exec(activation({}));

  db.exec("DROP TRIGGER keys_only_move_forward");
  assert.throws(
    () => db.exec("UPDATE keys SET state = 'active' WHERE state = 'retired'"),
    /UNIQUE/,
  );
});

Deno.test("a change whose audit event cannot be written does not happen", async () => {
  const home = await Home.init();
  {
    using db = home.database();
    db.exec("CREATE TRIGGER broken BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'no'); END");
  }
  await home.fails("credential issue --subject user:a", 4, "store_unavailable");
  assert.deepEqual((await home.ok("credential list")).credentials, []);
});

Deno.test("a site can move the folders, and choose a rollback journal", async () => {
  const bin = build({
    home: "my data",
    folders: { backup: "it's far/keys" },
    sqlite: { journal: "rollback" },
  });
  const home = await Home.init({ bin });
  await using gate = await home.gate();
  const { token, credentialId } = await home.issue();
  assert.equal(await gate.status(token), 200);
  await home.ok(`credential revoke ${credentialId}`);
  assert.equal(await gate.status(token), 401);
  assert.deepEqual(home.list("my data/state"), ["peppermill.db", "peppermill.db-journal"]);
  assert.equal(home.list("it's far/keys").length, 1);
});
