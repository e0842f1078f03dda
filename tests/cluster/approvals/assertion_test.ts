import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import * as fc from "fast-check";
import { parse } from "../../../src/platform/fields.ts";
import { assertionVerifier } from "../../../src/cluster/approvals/assertion.ts";
import { Keyset, requireSuccession } from "../../../src/cluster/approvals/keyset.ts";
import { Home } from "../../kit/home.ts";
import { assertionOf, ISSUER, KEY, keysetOf, signingKey } from "../../kit/approvals.ts";

const keyset = (changes) => parse(Keyset, keysetOf("worker", changes), "The keyset");
const made = (changes) => assertionOf("worker", "alice", changes);
const encode = (value) =>
  new TextEncoder().encode(JSON.stringify(value)).toBase64({
    alphabet: "base64url",
    omitPadding: true,
  });
const [ec, rsa, stranger] = [
  await signingKey("ec", "ES256"),
  await signingKey("rsa", "RS256"),
  await signingKey("first"),
];
const rsaOf = (modulusLength, kid) => ({
  ...generateKeyPairSync("rsa", { modulusLength }).publicKey.export({ format: "jwk" }),
  kid,
});

/** The part that an assertion is refused for, or else its strength. */
async function outcome(assertion, changes) {
  const verify = await assertionVerifier(keyset({ keys: [KEY.jwk, ec.jwk, rsa.jwk], ...changes }));
  return verify(await assertion).then(
    ({ assurance }) => assurance,
    ({ message }) => /for its (.*)\./.exec(message)[1],
  );
}

Deno.test("each kind of key verifies, and the classic attacks do not", async () => {
  for (const key of [KEY, ec, rsa]) assert.equal(await outcome(made({ key })), "multi_factor");
  const [header, payload, signature] = (await made()).split(".");
  const claims = JSON.parse(atob(payload.replaceAll("-", "+").replaceAll("_", "/")));
  const typ = "peppermill-worker-credential-management+jwt";
  const secret = { kid: "rsa", alg: "HS256", privateKey: new TextEncoder().encode(rsa.jwk.n) };
  const attacks = [
    [`${encode({ alg: "none", kid: "first", typ })}.${payload}.`, "form"],
    [`${encode({ alg: "none", kid: "first", typ })}.${payload}.${signature}`, "alg"],
    [made({ key: secret }), "alg"],
    [made({ key: { ...ec, kid: "rsa" } }), "alg"],
    [made({ key: stranger }), "signature"],
    [`${header}.${encode({ ...claims, sub: "bob" })}.${signature}`, "signature"],
    ...[{ jwk: stranger.jwk }, { jku: ISSUER }, { x5u: ISSUER }, { x5c: ["AA"] }, {
      crit: ["b64"],
      b64: true,
    }]
      .map((header) => [made({ key: stranger, header }), "header"]),
    [made({ header: { kid: "unknown" } }), "kid"],
    [made({ header: { kid: undefined } }), "kid"],
    [assertionOf("package", "alice", { aud: "workers" }), "typ"],
    [made({ purpose: "plugin-package-management" }), "purpose"],
    [made({ header: { typ: "JWT" } }), "typ"],
    [made({ padding: "x".repeat(8192) }), "size, over 8192 bytes"],
    [JSON.stringify({ protected: header, payload, signature }), "form"],
  ];
  for (const [assertion, part] of attacks) assert.equal(await outcome(assertion), part);
});

Deno.test("each claim is bounded, and the refusal names it", async () => {
  const now = Math.floor(Date.now() / 1000);
  const cases = [
    [{ iss: `${ISSUER}/` }, "iss"],
    [{ aud: ["workers"] }, "multi_factor"],
    [{ aud: "packages" }, "aud"],
    [{ aud: ["workers", "more"] }, "aud"],
    [{ iat: now - 100, exp: now - 10 }, "exp"],
    [{ iat: now, exp: now + 301 }, "exp"],
    [{ iat: now + 60 }, "iat"],
    [{ nbf: now + 60 }, "nbf"],
    ...[now - 310, now + 60, `${now}`].map((time) => [{ auth_time: time }, "auth_time"]),
    ...["iat", "exp", "jti", "purpose", "auth_time"].map((name) => [{ [name]: undefined }, name]),
    ...[{ acr: "silver" }, { amr: ["pwd"] }, { amr: "pwd otp" }, { acr: undefined }].map((
      weak,
    ) => [weak, "acr or amr"]),
  ];
  for (const [claims, part] of cases) {
    assert.equal(await outcome(made(claims)), part, JSON.stringify(claims));
  }
  for (const sub of [undefined, 7, "", "a\nb"]) {
    assert.equal(await outcome(assertionOf("worker", sub)), "sub");
  }
});

Deno.test("an ordinary provider's token passes by its audience, and more only by explicit policy", async () => {
  const assurance = [{ level: "multi_factor", acr: "phr" }, { level: "hardware", amr: ["hwk"] }];
  const policy = { purpose: "audience", assurance };
  const ordinary = (changes) =>
    made({
      header: { typ: "JWT" },
      jti: undefined,
      purpose: undefined,
      acr: "phr",
      amr: undefined,
      ...changes,
    });
  const cases = [
    [{}, {}, "multi_factor"],
    [{ acr: undefined, amr: ["pwd", "hwk"] }, {}, "hardware"],
    [{ acr: "mfa", amr: ["mfa"] }, {}, "acr or amr"],
    [{ header: { typ: undefined } }, {}, "typ"],
    [{ header: { typ: undefined } }, { allowMissingTyp: true }, "multi_factor"],
    [{ header: { typ: "logout+jwt" } }, {}, "typ"],
    [{ aud: ["workers", "account"] }, { otherAudiences: ["account"] }, "multi_factor"],
    [{ aud: "account" }, { otherAudiences: ["account"] }, "aud"],
    [{ purpose: "plugin-package-management" }, {}, "purpose"],
  ];
  for (const [claims, more, expected] of cases) {
    assert.equal(await outcome(ordinary(claims), { ...policy, ...more }), expected);
  }
});

Deno.test("an assertion with any one character changed is refused", async () => {
  const [assertion, verify] = [await made(), await assertionVerifier(keyset())];
  // The last character also carries four bits that stand for nothing.
  const change = fc.tuple(fc.nat(assertion.length - 2), fc.constantFrom(..."Aa0_-. é\0"));
  for (const [at, other] of await fc.sample(change, { seed: 7480, numRuns: 300 })) {
    if (assertion[at] === other) continue;
    await assert.rejects(verify(assertion.slice(0, at) + other + assertion.slice(at + 1)), {
      code: "unauthenticated",
    });
  }
});

Deno.test("a keyset holds only bounded public keys, and each generation is a proper successor of the last", () => {
  const malformed = [
    { issuer: "http://id.example" },
    { issuer: "https://ID.example:443" },
    { keys: [{ ...KEY.jwk, d: KEY.jwk.x }] },
    { keys: [{ kty: "oct", kid: "a", alg: "HS256", k: "AA" }] },
    { keys: [{ ...rsaOf(2047, "a"), alg: "RS256" }] },
    { keys: [{ ...rsa.jwk, n: "_".repeat(684) }] },
    { keys: [..."abcdefghi"].map((kid) => ({ ...KEY.jwk, kid })) },
    { revoked: ["first"] },
    { assurance: [{ level: "hardware" }] },
    { lifetime: "25h" },
    { authenticationAge: "2h" },
  ];
  for (const changes of malformed) assert.throws(() => keyset(changes), { code: "invalid_input" });

  const base = { generation: 2, keys: [KEY.jwk, ec.jwk], revoked: ["old"] };
  const next = (changes) => () =>
    requireSuccession(keyset(base), keyset({ ...base, generation: 3, ...changes }));
  for (const changes of [{ generation: 2 }, {}, { keys: [ec.jwk], revoked: ["old", "first"] }]) {
    next(changes)();
  }
  assert.throws(next({ generation: 1 }), /rollback/);
  assert.throws(next({ generation: 2, lifetime: "6m" }), /differs/);
  assert.throws(next({ issuer: "https://other.example" }), /another issuer/);
  assert.throws(next({ audience: "others" }), /another issuer or audience/);
  assert.throws(next({ revoked: [] }), /no longer revokes/);
  assert.throws(next({ keys: [ec.jwk] }), /without revoking/);
  assert.throws(next({ keys: [ec.jwk, stranger.jwk] }), /without revoking/);
});

Deno.test("one command turns a provider's JWKS into the next keyset", async () => {
  const home = Object.assign(new Home(), { programs: { setup: "peppermill-setup" } });
  const { alg: _, ...bare } = rsa.jwk;
  const keys = [
    { ...bare, x5c: ["AA"], use: "sig" },
    { ...bare, kid: "enc", use: "enc" },
    rsaOf(1024, "short"),
    KEY.jwk,
  ];
  const next = (keys, options = "") =>
    home.ok(`setup keyset worker ${options}`.trim(), `\ufeff${JSON.stringify({ keys })}`);
  await home.fails("setup keyset worker", 2, "invalid_input", "{}");
  const first = await next(keys, `--issuer ${ISSUER} --audience workers --amr otp`);
  assert.equal(first.generation, 1);
  assert.equal(first.purpose, "audience");
  assert.deepEqual(first.keys, [rsa.jwk, KEY.jwk]);
  await home.sh(
    `mkdir config; echo '${JSON.stringify(first)}' > config/worker-manager-keyset.json`,
  );

  for (const [jwks, cause] of [["", /is empty/], [JSON.stringify({ keys: [keys[2]] }), /2048/]]) {
    assert.match(await home.fails("setup keyset worker", 2, "invalid_input", jwks), cause);
  }
  assert.deepEqual(await next(keys), first);
  const second = await next([ec.jwk, KEY.jwk]);
  assert.equal(second.generation, 2);
  assert.deepEqual(second.keys, [ec.jwk, KEY.jwk]);
  assert.deepEqual(second.revoked, ["rsa"]);
  await home.fails(
    "setup keyset worker --audience other",
    4,
    "keyset_refused",
    JSON.stringify({ keys }),
  );
  assert.match(
    (await home.run("setup keyset worker", JSON.stringify({ keys }))).stderr,
    /enc is left out.*\n.*short is left out/,
  );
});
