import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { Home } from "../kit/home.ts";
import { range } from "../kit/process.ts";

const newKey = () => `sk_${randomBytes(18).toString("base64url")}`;
const sha256 = (key, encoding) => createHash("sha256").update(key).digest(encoding);

Deno.test("keys and their hashes verify after an import, are stored peppered, and roll over", async () => {
  const home = await Home.init();
  const keys = range(5).map(newKey);
  const rows = [
    { subject: "user:0", key: keys[0], name: "first", scopes: ["read", "write"] },
    {
      subject: "user:1",
      sha256: sha256(keys[1], "hex").toUpperCase(),
      scopes: "read write",
      expires: null,
    },
    { subject: "user:2", sha256: sha256(keys[2], "base64"), expires: 4102444800000 },
    { subject: "user:3", sha256: sha256(keys[3], "base64url"), expires: "2100-01-01" },
    { subject: "user:4", key: keys[4], expires: "2020-01-01T00:00:00Z" },
  ];
  assert.equal(
    (await home.ok("import keys", rows.map((row) => JSON.stringify(row)).join("\n"))).imported,
    5,
  );
  await home.ok("key rotate");
  await using gate = await home.gate();
  assert.deepEqual(
    await Promise.all([...keys, newKey(), sha256(keys[1], "hex")].map((key) => gate.status(key))),
    [200, 200, 200, 200, 401, 401, 401],
  );
  const verified = await Promise.all(
    keys.slice(0, 4).map((key) => home.ok("credential verify", key)),
  );
  assert.deepEqual(
    verified.map((
      { subject, scopes, expiresAt },
    ) => [subject, scopes.length, expiresAt?.slice(0, 10)]),
    [
      ["user:0", 2, undefined],
      ["user:1", 2, undefined],
      ["user:2", 0, "2100-01-01"],
      ["user:3", 0, "2100-01-01"],
    ],
  );
  const stored = await (home.dump?.() ?? home.sh("cat state/*"));
  assert.ok(stored.includes(verified[0].credentialId));
  for (const key of keys) assert.ok(!stored.includes(key) && !stored.includes(sha256(key, "hex")));

  assert.match(
    await home.fails(`credential rotate ${verified[0].credentialId}`, 1, "wrong_state"),
    /rollover start/,
  );
  const { rolloverId, path } = await home.ok(`rollover start ${verified[0].credentialId}`);
  const token = home.read(path);
  await home.ok(`rollover ack ${rolloverId}`, token);
  await home.ok(`rollover complete ${rolloverId}`);
  assert.deepEqual([await gate.status(keys[0]), await gate.status(token, "?scope=write")], [
    401,
    200,
  ]);
});

Deno.test("an import is safe to repeat, revives nothing, and a dry run changes nothing", async () => {
  const home = await Home.init();
  const keys = range(3000).map(newKey);
  const csv = (keys) =>
    `subject,key\n${keys.map((key) => `user:${key.slice(3, 6)}x,${key}`).join("\n")}\n`;
  const before = await home.fingerprint();
  assert.deepEqual(await home.ok("import keys --dry-run", csv([...keys, keys[0]])), {
    status: "dry_run",
    rows: 3001,
    imported: 3000,
    skipped: 1,
  });
  assert.equal(await home.fingerprint(), before);

  const first = await home.ok("import keys --mutation m", csv(keys));
  await home.ok(`credential revoke ${(await home.ok("credential verify", keys[0])).credentialId}`);
  assert.deepEqual(await home.ok("import keys --mutation m", csv(keys).replaceAll("\n", "\r\n")), {
    ...first,
    status: "existing",
  });
  const extra = newKey();
  await home.fails("import keys --mutation m", 3, "mutation_conflict", csv([...keys, extra]));
  assert.equal(await home.verdict(extra), 1);
  const { imported, skipped } = await home.ok("import keys", csv([...keys, extra]));
  assert.deepEqual([imported, skipped, await home.verdict(keys[0]), await home.verdict(extra)], [
    1,
    3000,
    1,
    0,
  ]);
});

Deno.test("each error names its line and never its secret, and nothing is imported", async () => {
  const home = await Home.init();
  const { token } = await home.issue("--subject user:off");
  await home.ok("identity disable user:off");
  const [good, secret] = [newKey(), newKey()];
  const faults = [
    ["user:a,hunter2", /too short to be safe/],
    [`${secret},user:a`, /subject must be type:id/],
    [`user:a,${secret} ${secret}`, /without spaces/],
    [`user:a,${token}`, /Peppermill or QingLong token/],
    ["user:a,", /either a key or a sha256/],
    [`user:a,${secret},${sha256(secret, "hex")}`, /either a key or a sha256/],
    [`user:a,,${secret}`, /must be a SHA-256/],
    [`user:a,${secret},,01/02/2030`, /expires must be/],
    [`user:a,${secret},,2030-01-02 10:00:00`, /expires must be/],
    [`user:a,${secret},,,${secret}`, /column 5/],
    [`user:other,${good}`, /given before, and its subject differs/],
    [`user:off,${secret}`, /disabled/],
  ];
  const filler = range(3000).map(() => `user:a,${newKey()}`);
  const before = await home.fingerprint();
  const said = await home.fails(
    "import keys",
    2,
    "invalid_input",
    [
      "subject,key,sha256,expires",
      `user:a,${good}`,
      ...filler,
      ...faults.map(([row]) => row),
      `user:a,${good},,`,
    ].join(
      "\n",
    ),
  );
  said.split("\n").forEach((line, i) =>
    assert.ok(line.startsWith(`Line ${3003 + i}`) && faults[i][1].test(line), line)
  );
  assert.equal(said.split("\n").length, faults.length);

  const files = [
    [`a,${secret}\n`, /neither JSON Lines nor CSV/],
    [`agent:a,${secret}\nsubject,key\nuser:b,${good}\n`, /Line 1 looks like a row/],
    [`subject,key,scopes,expires\nuser:a,${secret.slice(0, 21)}`, /Line 2 .*cut off/],
    ["", /neither JSON Lines nor CSV/],
    [`subject,key,revoked\nuser:a,${secret},yes`, /"revoked" is unknown.*--ignore/],
    [`subject,key,Key\n`, /two key columns/],
    [`subject,key\n\nuser:a,"${secret}\n`, /Line 3 has a quote/],
    [`{"subject":"user:a","key":"${secret}"\n`, /Line 1 is not JSON/],
    [`{"subject":"user:a","key":"${good}","${secret}":1}\n`, /Line 1: .* is not one of the fields/],
    [`subject,key\n${secret.repeat(3000)}`, /Line 2 is longer/],
    [Uint8Array.of(0xff, 0xfe, 0x73, 0), /not UTF-8/],
  ];
  const all = [said];
  for (const [file, message] of files) {
    all.push(await home.fails("import keys", 2, "invalid_input", file));
    assert.match(all.at(-1), message);
  }
  for (const text of [secret, good, token, "hunter2"]) assert.ok(!all.join().includes(text));
  assert.equal(await home.fingerprint(), before);
});

Deno.test("files as spreadsheets and Windows save them read like clean ones", async () => {
  const home = await Home.init();
  const [a, b] = [newKey(), newKey()];
  const clean = `subject,key,name,scopes\nuser:é,${a},"Doe, J",read write\nuser:b,${b},,\n`;
  const variants = [
    `\ufeff${clean.replaceAll("\n", "\r\n")}`,
    clean.replaceAll("\n", "\r"),
    `sep=;\nSubject;KEY;Name;Scopes;;\nUser:é;${a};Doe, J;read,write;;\n;;;;;\n\nuser:b;${b};;`,
    `API keys, "March\n,,,\n name \tsubject\tkey\tscope\n"Doe, J"\tuser:é\t ${a} \t"write\nread"\n\tuser:b\t${b}\t\n`,
    `"subject","key","name","scopes","Created At"\n"user:é","${a}","Doe, J","read;write","x"\n"user:b","${b}","","",""\n`,
    `\ufeff\r\n{"Subject":"user:é","Key":"${a}","name":"Doe, J","scopes":["write","read"]}\r\n\r\n{"subject":"user:b","key":"${b}","name":""}`,
  ];
  // One mutation ID accepts only the same rows again.
  const first = await home.ok("import keys --mutation m", clean);
  for (const variant of variants) {
    assert.deepEqual(await home.ok("import keys --mutation m --ignore created_at", variant), {
      ...first,
      status: "existing",
    });
  }
  const { credentials } = await home.ok("credential list --subject user:é");
  assert.deepEqual([credentials[0].name, credentials[0].scopes], ["Doe, J", ["read", "write"]]);
});
