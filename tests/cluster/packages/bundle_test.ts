import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parse } from "../../../src/platform/fields.ts";
import { inspectBundle, writeBundle } from "../../../src/cluster/packages/bundle.ts";
import { bytesOf, Manifest, MANIFEST_NAME } from "../../../src/cluster/packages/formats.ts";
import { Home } from "../../kit/home.ts";
import { range } from "../../kit/process.ts";

const release = { format: 1, name: "a", version: "1", publisher: "p" };
const file = (path, size = 1) => ({ path, size, executable: false });
const PACK = "package pack packages/src --name a --release 1 --publisher p";
const newHome = () => Object.assign(new Home(), { programs: { package: "peppermill-package" } });

/** What the inspector hands on of a bundle, or its refusal. */
async function inspected(manifest, bytes, size = 700) {
  const files = {};
  const pieces = range(Math.ceil(bytes.length / size)).map((i) =>
    bytes.subarray(i * size, (i + 1) * size)
  );
  const sink = (
    { path },
  ) => (files[path] = [], { write: (piece) => files[path].push(...piece), [Symbol.dispose]() {} });
  return await inspectBundle(manifest, ReadableStream.from(pieces), sink).then(
    () => files,
    (error) => error,
  );
}

Deno.test("packing is reproducible to the byte, and tar reads the bundle", async () => {
  const [one, other] = [newHome(), newHome()];
  await one.sh("mkdir -p packages/src/d; cd packages/src; echo a > a; echo b > d/b; chmod 755 d/b");
  await other.sh(
    "umask 077; mkdir -p packages/src/{empty,d}; cd packages/src; echo b > d/b; echo a > a; chmod 700 d/b; touch -d 2001-01-01 a",
  );
  const packed = await one.ok(PACK);
  assert.deepEqual(await other.ok(PACK), packed);
  // Published packages must verify for ever, so this digest never changes.
  assert.equal(
    packed.digest,
    "sha256:188e91cc11dea6b6bec09cb7835de8476774680a447bddd151157004c127e021",
  );
  const listing = await one.sh(
    `mkdir out; tar -xvpf ${packed.path} -C out; cat out/d/b; stat -c %a out/a out/d/b`,
  );
  assert.equal(listing, `${MANIFEST_NAME}\na\nd/b\nb\n644\n755\n`);
});

Deno.test("pack refuses links, devices and whatever is past a limit, and leaves no bundle", async () => {
  const cases = {
    "ln -s /etc/passwd link": /not a regular file/,
    "mkfifo pipe": /not a regular file/,
    "truncate -s 4194305 large": /up to 4194304 bytes/,
    "touch $(seq 257)": /256 at most/,
    "touch $(printf %0101d 0)": /100 bytes/,
    "touch Readme README": /collide/,
    [`touch ${MANIFEST_NAME}`]: /collide/,
    "truncate -s 4M $(seq 64)": /may have 268435456/,
  };
  const keeper = newHome();
  await keeper.sh("peppermill-package keygen acme");
  assert.match((await keeper.run(PACK.replace("/src", ""))).stderr, /acme.key holds a private/);
  assert.ok(!keeper.list("packages").some((name) => name.endsWith(".tar")));
  for (const [line, message] of Object.entries(cases)) {
    const home = newHome();
    await home.sh(`mkdir -p packages/src; cd packages/src; ${line}`);
    assert.match((await home.run(PACK)).stderr, message);
    assert.deepEqual(home.list("packages"), ["src"]);
  }
});

Deno.test("packs that run at once each give their own bundle", async () => {
  const home = newHome();
  const packs = await Promise.all(["a", "b", "c", "d"].map(async (name) => {
    await home.sh(
      `mkdir -p packages/${name}; for i in 1 2 3 4; do head -c 4M /dev/urandom > packages/${name}/$i; done`,
    );
    return home.ok(`package pack packages/${name} --name ${name} --release 1 --publisher acme`);
  }));
  for (const { path, digest } of packs) {
    assert.ok((await home.sh(`sha256sum ${path}`)).startsWith(digest.slice(7)));
  }
});

Deno.test("a manifest cannot declare a path that leaves its folder, or one path twice", () => {
  const lists = [
    ...["../a", "/a", "a/../../b", "a//b", "./a", "a/", "a\\b", "a\nb", ""].map((path) => [path]),
    ["a", "a"],
    ["b", "a"],
    ["a", "a/b"],
  ];
  for (const paths of lists) {
    assert.throws(
      () => parse(Manifest, { ...release, files: paths.map((path) => file(path)) }, "It"),
      { code: "invalid_input" },
    );
  }
});

Deno.test("the inspector refuses each kind of entry that tar can make and the manifest does not declare", async () => {
  const manifest = { ...release, files: [file("a")] };
  const home = new Home();
  Deno.writeFileSync(home.path(MANIFEST_NAME), bytesOf(manifest));
  const ours = Uint8Array.from(
    [...writeBundle(manifest, () => Uint8Array.of(1))].flatMap((piece) => [...piece]),
  );
  const [start, end] = [ours.slice(0, -2048), ours.slice(0, -1024)];
  await home.sh("printf x > x; ln -s /etc/passwd link; ln x hard; mkfifo pipe; mkdir folder");
  const entries = [
    "--transform=s/link/a/ link",
    "--transform=s/hard/a/ x hard",
    "--transform=s/pipe/a/ pipe",
    "folder",
    "-P --transform=s,x,../a, x",
    "-C /dev null",
  ];
  for (const entry of entries) {
    await home.sh(`tar --format=ustar -b1 -cf theirs ${entry}`);
    for (const before of [start, end]) {
      const refusal = await inspected(
        manifest,
        Uint8Array.of(...before, ...Deno.readFileSync(home.path("theirs"))),
      );
      assert.match(refusal.message, before === start ? /at the header of a/ : /at its end/, entry);
    }
  }
  assert.match(
    (await inspected(manifest, Uint8Array.of(...end, ...ours.slice(-2048)))).message,
    /at its end/,
  );
  assert.match((await inspected(manifest, Uint8Array.of(...ours, 0))).message, /after its end/);
});

Deno.test("a mutated bundle is refused, unless only a file's content changed, which its digest catches", async () => {
  const contents = fc.uniqueArray(
    fc.tuple(
      fc.stringMatching(/^[a-z]{1,9}\.js$/),
      fc.uint8Array({ maxLength: 1100, size: "max" }),
    ),
    { selector: ([path]) => path, maxLength: 4 },
  );
  const mutation = fc.tuple(
    fc.constantFrom("flip", "cut", "insert", "delete"),
    fc.nat(),
    fc.integer({ min: 1, max: 255 }),
  );
  const property = fc.asyncProperty(
    contents,
    mutation,
    fc.integer({ min: 100, max: 3000 }),
    async (pairs, [kind, place, byte], size) => {
      const content = Object.fromEntries(
        pairs.toSorted(([a], [b]) => a < b ? -1 : 1).map(([path, bytes]) => [path, [...bytes]]),
      );
      const manifest = {
        ...release,
        files: Object.entries(content).map(([path, { length }]) => file(path, length)),
      };
      const bytes = [...writeBundle(manifest, ({ path }) => content[path])].flatMap((
        piece,
      ) => [...piece]);
      assert.deepEqual(await inspected(manifest, Uint8Array.from(bytes), size), content);

      const at = place % bytes.length;
      const [gone, added] = {
        flip: [1, [bytes[at] ^ byte]],
        cut: [Infinity, []],
        insert: [0, [byte]],
        delete: [1, []],
      }[kind];
      const result = await inspected(
        manifest,
        Uint8Array.from(bytes.toSpliced(at, gone, ...added)),
        size,
      );
      if (result instanceof Error) return assert.equal(result.code, "package_refused");
      const [was, is] = [content, result].map((files) => Object.values(files).flat());
      assert.equal(kind, "flip");
      assert.deepEqual(Object.keys(result), Object.keys(content));
      assert.equal(is.filter((one, i) => one !== was[i]).length, 1, "bytes that changed");
    },
  );
  await fc.assert(property, { seed: 7480, numRuns: 500 });
});
