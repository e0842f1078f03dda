import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { Home } from "../kit/home.ts";
import { range } from "../kit/process.ts";

const newKey = () => `sk_example_${randomBytes(18).toString("base64url")}`;
const sha256 = (key, encoding) => createHash("sha256").update(key).digest(encoding);

Deno.test("tokens and their hashes verify after an import, are stored peppered, and roll over", async () => {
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
  assert.deepEqual(await gate.statuses(...keys.slice(0, 4)), [200, 200, 200, 200]);
  assert.deepEqual(
    await gate.statusesOf({ expired: keys[4], unknown: newKey(), hash: sha256(keys[1], "hex") }),
    { expired: 401, unknown: 401, hash: 401 },
  );
  const verified = await Promise.all(
    keys.slice(0, 4).map((key) => home.ok("credential verify", key)),
  );
  assert.deepEqual(
    verified.map(({ subject, scopes, expiresAt }) => (
      { subject, scopes: scopes.length, expires: expiresAt?.slice(0, 10) }
    )),
    [
      { subject: "user:0", scopes: 2, expires: undefined },
      { subject: "user:1", scopes: 2, expires: undefined },
      { subject: "user:2", scopes: 0, expires: "2100-01-01" },
      { subject: "user:3", scopes: 0, expires: "2100-01-01" },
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
  assert.equal(await gate.status(keys[0]), 401);
  assert.equal(await gate.status(token, "?scope=write"), 200);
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
  assert.equal(imported, 1);
  assert.equal(skipped, 3000);
  assert.equal(await home.verdict(keys[0]), 1);
  assert.equal(await home.verdict(extra), 0);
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
  assert.equal(credentials[0].name, "Doe, J");
  assert.deepEqual(credentials[0].scopes, ["read", "write"]);
});

const column = (values) => `subject,key\n${values.map((value) => `user:a,"${value}"\n`).join("")}`;

Deno.test("hashes under key are refused until the operator says which they are", async () => {
  const home = await Home.init();
  const [salt, hex] = [randomBytes(24).toString("base64"), sha256(newKey(), "hex")];
  const labelled = [
    `$2b$12$${salt}`,
    `$argon2id$v=19$m=65536,t=3,p=4$${salt}`,
    `$y$j9T$${salt}`,
    `$6$rounds=5000$${salt}`,
    `$pbkdf2-sha256$29000$${salt}`,
    `pbkdf2_sha256$600000$${salt}`,
    `scrypt:32768:8:1$${salt}`,
    `SCRAM-SHA-256$4096:${salt}`,
    `{SSHA}${salt}`,
    `sha256:${hex}`,
    `\\x${hex}`,
    `\\\\x${hex}`,
    `*${hex.slice(0, 40).toUpperCase()}`,
  ];
  const said = await home.fails("import keys", 2, "invalid_input", column([newKey(), ...labelled]));
  assert.deepEqual(
    said.split("\n").map((line) => +/^Line (\d+): key looks like a hash/.exec(line)[1]),
    labelled.map((_, i) => i + 3),
  );
  assert.ok(!said.includes(salt) && !said.includes(hex));
  await home.fails("import keys --keys-are sha256", 2, "invalid_input", column([labelled[0]]));

  for (
    const [prefix, encoding] of [["", "hex"], ["\\x", "hex"], ["", "base64"], ["", "base64url"]]
  ) {
    const keys = range(2).map(newKey);
    const hashes = keys.map((key) => prefix + sha256(key, encoding));
    for (const line of ["import keys", "import keys --dry-run"]) {
      assert.match(await home.fails(line, 2, "invalid_input", column(hashes)), /--keys-are sha256/);
    }
    await home.ok("import keys --keys-are sha256", column(hashes));
    assert.equal(await home.verdict(keys[0]), 0);
    assert.equal(await home.verdict(hashes[0]), 1);
  }

  const [lone, hashed, ...plain] = range(4).map(() => randomBytes(32).toString("hex"));
  await home.ok("import keys --keys-are plain", column(plain));
  await home.ok("import keys", column([lone, newKey()]));
  await home.ok("import keys", `subject,sha256\nuser:a,\\x${sha256(hashed, "hex")}\n`);
  for (const key of [lone, hashed, ...plain]) assert.equal(await home.verdict(key), 0);
});

Deno.test("masked tokens are refused, and a random token with xxxx in it is not", async () => {
  const home = await Home.init();
  const masks = ["****", "...", "…", "••••", "xxxxxxxx", "XXXXXXXX", "####", "[REDACTED]"];
  const masked = ["sk_live_****abcd", ...masks.map((mask) => `sk_live_51Hq8zTw${mask}abcd`)];
  for (const line of ["import keys", "import keys --keys-are plain"]) {
    const said = await home.fails(line, 2, "invalid_input", column(masked));
    assert.equal(said.match(/^Line \d+: key is masked/gm).length, masked.length);
  }
  const doubtful = "sk_live_51Hq8zTwxxxxabcd";
  assert.match(
    await home.fails("import keys", 2, "invalid_input", column([newKey(), doubtful])),
    /masked with xxxx, the first on line 3/,
  );
  await home.ok("import keys --keys-are plain --dry-run", column([doubtful]));
  await home.ok("import keys", column([doubtful, ...range(300).map(newKey)]));
});

Deno.test("a token of which a restore kept only the revocation is skipped, and stays revoked", async () => {
  const home = await Home.init();
  const key = newKey();
  const csv = `subject,key,scopes,rate\nuser:a,${key},read,5/m\n`;
  await home.ok("import keys", csv);
  await home.value(`INSERT INTO credential_versions (credential_id, version, state, scheme, subject,
      key_id, digest, scopes, not_before, expires_at, created_at)
    SELECT credential_id, 2, 'revoked', scheme, subject, key_id, '', '', 0, 0, 0 FROM credentials`);
  assert.equal((await home.ok("import keys", csv)).skipped, 1);
  assert.equal(await home.verdict(key), 1);
});
