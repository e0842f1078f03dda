import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import * as fc from "fast-check";
import vectors from "../../docs/token-vectors.json" with { type: "json" };
import { randomText } from "../../src/platform/ids.ts";
import { readLines, streamLines } from "../../src/platform/lines.ts";
import { quote } from "../../src/platform/shell.ts";
import { NEVER, parseDuration, parseInstant } from "../../src/platform/time.ts";
import { parseToken } from "../../src/core/credentials/token.ts";
import { RateLimiter } from "../../src/core/gate/rate.ts";
import { deliveryDigest } from "../../src/core/rollover/rollover.ts";
import { readTable } from "../../src/core/import/table.ts";
import { materialDigest, Pepper } from "../../src/core/keys/pepper.ts";
import { handedKeyReader, keyReader } from "../../src/core/files/key_reader.ts";
import { scratch } from "../kit/process.ts";
import { formatUrl, parseUrl } from "../../src/cluster/postgres/url.ts";
import { range, sh } from "../kit/process.ts";
import { withChecksum } from "../kit/tokens.ts";

const SEED = 7480;
const property = (name, ...parts) =>
  Deno.test(name, () => fc.assert(fc.asyncProperty(...parts), { seed: SEED, numRuns: 300 }));

const token = fc.stringMatching(/^pmill_[0-9A-Za-z]{16}_[0-9A-Za-z]{43}$/).map(withChecksum);
const anyText = fc.string({ unit: "binary" });

/** The bytes of `text`, cut into pieces of these sizes in turn. */
function* pieces(text, sizes) {
  const bytes = new TextEncoder().encode(text);
  for (let at = 0, i = 0; at < bytes.length; i++) {
    yield bytes.subarray(at, at += sizes[i % sizes.length]);
  }
}
const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

property(
  "a token gives its ID, and with any one character changed it is no native token",
  token,
  fc.nat(71),
  fc.string({ unit: "binary", minLength: 1, maxLength: 1 }),
  (token, at, other) => {
    assert.deepEqual(parseToken(token), {
      scheme: "native",
      lookupId: token.slice(6, 22),
      message: token.slice(0, 66),
    });
    const lookAlike = String.fromCharCode(token.charCodeAt(at) + 256);
    for (const character of [other, lookAlike].filter((character) => character !== token[at])) {
      assert.notEqual(
        parseToken(token.slice(0, at) + character + token.slice(at + 1))?.scheme,
        "native",
      );
    }
  },
);

property(
  "any text gives no claim, or one of bounded size",
  fc.constantFrom("", "pmill_", "ql3c_a_"),
  fc.oneof(anyText, fc.string({ maxLength: 600, size: "max" }), fc.stringMatching(/^[\w-]{43}$/)),
  (prefix, rest) => {
    const claim = parseToken(prefix + rest);
    assert.ok(!claim || (claim.message.length <= 256 && /^#?[\w.:-]{1,64}$/.test(claim.lookupId)));
  },
);

property(
  "a pepper's digest is HMAC-SHA-256, and only that digest matches",
  fc.uint8Array({ minLength: 32, maxLength: 32 }),
  fc.uint8Array({ maxLength: 256, size: "max" }),
  fc.nat(63),
  (key, bytes, at) => {
    const expected = createHmac("sha256", key).update(bytes).digest("hex");
    const [material, message] = [key.slice(), String.fromCharCode(...bytes)];
    using pepper = new Pepper(material);
    assert.ok(material.every((byte) => byte === 0));
    assert.equal(pepper.digest(message), expected);
    assert.ok(pepper.matches(message, expected));
    assert.ok(!pepper.matches(message, expected.slice(0, at & ~1)));
    assert.ok(
      !pepper.matches(
        message,
        expected.slice(0, at) + (expected[at] === "0" ? "1" : "0") + expected.slice(at + 1),
      ),
    );
  },
);

Deno.test("the published vectors hold", () => {
  assert.equal(materialDigest(Uint8Array.fromHex(vectors.pepper)), vectors.materialDigest);
  using pepper = new Pepper(Uint8Array.fromHex(vectors.pepper));
  for (const vector of vectors.valid) {
    assert.equal(pepper.digest(parseToken(vector.token).message), vector.digest);
    assert.equal(deliveryDigest(vector.token), vector.deliveryDigest);
  }
});

Deno.test("random text favours no digit", () => {
  const counts = Object.values(
    Object.groupBy(range(20_000).map(() => randomText(31)).join(""), (digit) => digit),
  ).map((group) => group.length);
  // Each is 10,000 ± 100. A plain modulo would put eight of them at 12,100.
  assert.equal(counts.length, 62);
  assert.ok(counts.every((count) => Math.abs(count - 10_000) < 800));
});

property(
  "an instant reads back as itself, in any zone",
  fc.integer({ min: 86_400_000, max: NEVER - 86_400_000 }),
  fc.integer({ min: -1439, max: 1439 }),
  (at, minutes) => {
    const offset = `${minutes < 0 ? "-" : "+"}${
      new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16)
    }`;
    assert.equal(
      parseInstant(new Date(at + minutes * 60_000).toISOString().replace("Z", offset)),
      at,
    );
  },
);

Deno.test("what is no instant or no duration is refused", () => {
  for (
    const text of [
      "2030-02-30",
      "2030-13-01",
      "2030-01-01T24:00:00Z",
      "2030-01-01T10:00:00",
      "1/2/2030",
      "2030",
      "1969-01-01",
      "",
    ]
  ) {
    assert.equal(parseInstant(text), undefined, text);
  }
  for (const text of ["90", "d", "1.5h", "-1d", "1M", "101y", "1d "]) {
    assert.equal(parseDuration(text), undefined, text);
  }
});

property(
  "lines are the same wherever the pieces end",
  fc.array(anyText.map((text) => text.replace(/[\r\n\ufeff]/g, "")), { minLength: 1 }),
  fc.constantFrom("\n", "\r\n", "\r"),
  sizes,
  (lines, ending, sizes) => {
    const read = [...readLines(pieces(`\ufeff${lines.join(ending)}${ending}last`, sizes))];
    assert.deepEqual(
      read.flatMap(({ first, lines }) => lines.map((line, i) => [first + i, line])),
      [...lines, "last"].map((line, i) => [i + 1, line]),
    );
  },
);

const cell = fc.string({ unit: fc.constantFrom(...'ab é,;|\t"\n'), minLength: 1 }).map((text) =>
  `x${text}x`
);

property(
  "quoted CSV reads back with its line numbers, wherever the pieces end",
  fc.array(fc.tuple(cell, cell)),
  fc.constantFrom(",", ";", "\t", "|"),
  sizes,
  async (rows, delimiter, sizes) => {
    const texts = rows.map((cells) =>
      `${cells.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(delimiter)}\n`
    );
    const lines = streamLines(pieces(`subject${delimiter}key\n${texts.join("")}`, sizes));
    const entries = (await Array.fromAsync(readTable(lines, []))).flat();
    const lineOf = (i) => 1 + texts.slice(0, i).join("").split("\n").length;
    assert.deepEqual(
      entries,
      rows.map(([subject, key], i) => ({ line: lineOf(i), fields: { subject, key } })),
    );
  },
);

property(
  "the rate limiter admits what a plain model does",
  fc.array(fc.tuple(fc.constantFrom(0, 1, 5000), fc.nat(40)), { maxLength: 200, size: "max" }),
  fc.constantFrom(0, 2 ** 32 - 50),
  (requests, tick) => {
    const [limiter, windows] = [new RateLimiter(), {}];
    for (const [slot, pause] of requests) {
      const now = (tick += pause) * 10;
      if (!(now - windows[slot]?.start < 1000)) windows[slot] = { start: now, count: 0 };
      assert.equal(limiter.charge(slot, "3/s", now), ++windows[slot].count > 3 ? 1 : 0);
    }
  },
);

Deno.test("quoted text stays one word in a shell", async () => {
  const words = await fc.sample(fc.string({ unit: fc.constantFrom(..."a '\"$`\\;*~#\né") }), {
    seed: SEED,
    numRuns: 300,
  });
  assert.deepEqual(
    (await sh(`printf '%s\\0' ${words.map(quote).join(" ")}`)).split("\0").slice(0, -1),
    words,
  );
});

const word = fc.string({ unit: "grapheme", minLength: 1 });

property(
  "a connection URL reads back, whatever its user and password hold",
  word,
  word,
  (user, password) => {
    const place = "db.example:6432,[::1]/app?sslmode=require";
    assert.deepEqual(parseUrl(formatUrl({ user, password, place }), "f"), {
      user,
      password,
      place,
      database: "app",
      servers: [{ host: "db.example", port: 6432 }, { host: "::1", port: 5432 }],
      tls: true,
    });
  },
);

Deno.test("hosts and ports may be parameters, as for libpq", () => {
  const servers = (query) => parseUrl(`postgresql://u:p@/d?${query}`, "f").servers;
  assert.deepEqual(servers("host=a,::1&port=1,2"), [{ host: "a", port: 1 }, {
    host: "::1",
    port: 2,
  }]);
  assert.deepEqual(servers("host=/sql/p:r:i"), [{ host: "/sql/p:r:i", port: 5432 }]);
  assert.throws(() => servers("host=a,b,c&port=1,2"), /malformed host or port/);
});

Deno.test("a pepper is used as it is, whatever white space it starts or ends with", () => {
  const [folder, material] = [scratch(), new Uint8Array(32).fill(32).fill(10, 30)];
  Deno.writeFileSync(`${folder}/k.pepper`, material, { mode: 0o600 });
  for (const reader of [keyReader, handedKeyReader]) {
    assert.deepEqual(reader(folder).read("k"), material);
  }
});

property(
  "a malformed URL is refused without a word of it",
  fc.array(fc.constantFrom("hunter2", ..."@:/?%,=& \n["), { maxLength: 12 }),
  (parts) => {
    try {
      parseUrl(`postgresql://u:${parts.join("")}@h/d`, "f");
    } catch (error) {
      assert.equal(error.code, "invalid_input");
      assert.equal(error.message.includes("hunter2"), false);
    }
  },
);

Deno.test("only loopback and sockets go without TLS by default", () => {
  const cases = {
    "localhost/d": false,
    "127.0.0.1,[::1]/d": false,
    "%2Frun%2Fpostgresql/d": false,
    "/d?host=/run/postgresql": false,
    "db.example/d": true,
    "db.example/d?sslmode=prefer": true,
    "127.0.0.1.example/d": true,
    "127.0.0.1,10.0.0.2/d": true,
    "localhost/d?sslmode=require": true,
    "db.example/d?sslmode=disable": false,
  };
  for (const [place, tls] of Object.entries(cases)) {
    assert.equal(parseUrl(`postgres://u:p@${place}`, "f").tls, tls, place);
  }
});
