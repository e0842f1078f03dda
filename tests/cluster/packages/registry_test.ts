import assert from "node:assert/strict";
import { REGISTRY_LOGIN } from "../../../scripts/lib/registry.ts";
import { parseSite } from "../../../src/site/schema.ts";
import { findTool } from "../../../scripts/lib/tools.ts";
import { siteResolver } from "../../../src/cluster/packages/adapters/resolver.ts";
import { lockDigest, relocate } from "../../../src/cluster/packages/formats.ts";
import { Resolver } from "../../../src/cluster/packages/resolve.ts";
import { build, Home } from "../../kit/home.ts";
import { BASIC, frontOf, publisher, registry } from "../../kit/packages.ts";
import { range, testWith } from "../../kit/process.ts";

const test = (name, fn) => testWith(["docker-registry", "openssl", "oras"], name, fn);
const SIGNATURE = "application/vnd.peppermill.signature.v1";
let repositories = 0;

/** A release behind a front. A second front is listed for its tokens and blobs, and a third is not. */
async function published() {
  const real = await registry();
  const [front, listed, unlisted] = await Promise.all(range(3).map(() => frontOf(real)));
  const registries = {
    [real.host]: {},
    [front.host]: { auth: [listed.host], blobs: [listed.host] },
  };
  const home = await publisher(new Home({ bin: build({ registries }) }), [real.host, front.host]);
  const name = `acme/r${++repositories}`;
  const text = await home.release("1.0.0", `${real.host}/${name}`);
  const lock = JSON.parse(text);
  const [, digest] = lock.locator.split("@");
  const verify = `package verify --from ${front.host}/${name}`;
  const login = (side = "") =>
    `--${side}ca-file config/registry-ca.pem --${side}username ${REGISTRY_LOGIN.username} --${side}password ${REGISTRY_LOGIN.password}`;
  return {
    ...{ home, real, front, listed, unlisted, name, text, lock, digest, login },
    oras: (line) => home.sh(`HOME=. ${findTool("oras")} ${line} 2>/dev/null`),
    passes: () => home.ok(verify, text),
    fails: (status, code) => home.fails(verify, status, code, text),
    /** Has the front answer the paths that match. */
    on: (pattern, answer) =>
      front.handle = (request, pass) =>
        pattern.test(request.url) ? answer(pass, request) : undefined,
    [Symbol.dispose]: () => [front, listed, unlisted].forEach((one) => one[Symbol.dispose]()),
  };
}

test("oras discovers, pulls and copies what is pushed, and the copy in another registry verifies", async () => {
  using story = await published();
  const { home, real, front, name, text, lock, digest, oras, login } = story;
  const verified = await home.ok("package verify", text);
  assert.equal(await home.release("1.0.0", `${real.host}/${name}`), text);
  const { referrers, manifests = referrers } = JSON.parse(
    await oras(`discover ${login()} --format json ${lock.locator}`),
  );
  assert.deepEqual(
    manifests.map(({ artifactType, annotations }) => ({ artifactType, annotations })),
    [
      { artifactType: SIGNATURE, annotations: { "peppermill.lock.digest": verified.lockDigest } },
    ],
  );
  await oras(`pull ${login()} -o pulled ${lock.locator}`);
  await home.sh("cmp pulled/greeter-1.0.0.tar packages/greeter-1.0.0.tar");

  await oras(
    `copy -r ${login("from-")} ${login("to-")} ${lock.locator} ${front.host}/mirror/${name}:1`,
  );
  assert.deepEqual(
    await home.ok(`package verify --from ${front.host}/mirror/${name}`, text),
    verified,
  );
  await oras(
    `copy ${login("from-")} ${login("to-")} ${lock.locator} ${real.host}/bare/${name}@${digest}`,
  );
  assert.match(
    await home.fails(`package verify --from ${real.host}/bare/${name}`, 1, "package_refused", text),
    /0 signatures/,
  );

  await home.sh("echo more > packages/src/more");
  await home.ok("package pack packages/src --name greeter --release 1.0.0 --publisher acme");
  await home.fails(`package push packages/greeter-1.0.0.tar ${real.host}/${name}`, 3, "conflict");
});

test("only a listed registry, a trusted key and the very lock that was signed will do", async () => {
  using story = await published();
  const { home, unlisted, name, text, lock, fails, passes } = story;
  await home.fails(`package verify --from ${unlisted.host}/${name}`, 4, "sandbox_refused", text);
  const untrusted = [[{ revoked: true }, /revoked/], [{ notAfter: "2026-01-01" }, /valid only/], [{
    notBefore: "2099-01-01",
  }, /valid only/], [{ publisher: "other" }, /no key/]];
  for (const [changes, message] of untrusted) {
    home.trust(changes);
    assert.match(await fails(1, "package_refused"), message);
  }
  home.trust();
  for (
    const changes of [{ version: "2" }, { name: "other" }, {
      bundle: { ...lock.bundle, size: 512 },
    }, { bundle: { ...lock.bundle, digest: `sha256:${"0".repeat(64)}` } }]
  ) {
    await home.fails(
      "package verify",
      1,
      "package_refused",
      JSON.stringify({ ...lock, ...changes }),
    );
  }
  await passes();
  await home.sh("sed -i s/lab-password/hunter2/ config/registries.json");
  const said = await home.fails("package verify", 4, "registry_unavailable", text);
  assert.ok(/401.*registries.json/.test(said) && !said.includes("hunter2"));
  await home.sh("rm config/registry-ca.pem");
  assert.match(await fails(4, "registry_unavailable"), /certificate/);
  assert.deepEqual(unlisted.seen, []);
});

test("a run keeps the evidence of 64 packages, and still checks the key's validity each time", async () => {
  using story = await published();
  const { home, real, name, lock } = story;
  home.trust({ notAfter: "2099-01-01" });
  const site = parseSite({ home: home.dir, registries: { [real.host]: {} } });
  const { trust, open } = siteResolver(site);
  // Every copy is read from the one repository.
  const source = open(`${real.host}/${name}`);
  let asked = 0;
  const resolver = new Resolver(trust, () => (asked++, source));
  const copy = (n) => relocate(lock, `${real.host}/copy${n}`);
  async function asksRegistry(n) {
    const before = asked;
    await resolver.resolve(copy(n), Date.now());
    return asked > before;
  }
  for (const n of range(64)) assert.ok(await asksRegistry(n));
  assert.ok(!await asksRegistry(0));
  await assert.rejects(resolver.resolve(copy(0), Date.UTC(2100, 0)), /valid only/);
  assert.ok(await asksRegistry(64));
  assert.ok(!await asksRegistry(1));
  assert.ok(await asksRegistry(0));
});

test("a lock whose bundle is not the package's layer is refused before any blob is asked for", async () => {
  using story = await published();
  const { home, front, name, lock } = story;
  for (
    const changes of [{ size: lock.bundle.size + 512 }, { digest: `sha256:${"0".repeat(64)}` }]
  ) {
    const altered = JSON.stringify({ ...lock, bundle: { ...lock.bundle, ...changes } });
    assert.match(
      await home.fails(
        `package verify --from ${front.host}/${name}`,
        1,
        "package_refused",
        altered,
      ),
      /layer is not the lock's bundle/,
    );
  }
  assert.deepEqual(front.seen.filter(({ path }) => path.includes("/blobs/")), []);
});

test("exactly one signature is found, among other referrers and through either way of listing them", async () => {
  using story = await published();
  const { home, front, lock, digest, name, oras, login, on, passes, fails } = story;
  await home.sh("echo sbom > sbom; head -c 64 /dev/zero > forged");
  await oras(`attach ${login()} --artifact-type application/spdx+json ${lock.locator} sbom`);
  const { evidence } = await passes();
  const listed = (pass) =>
    pass(`/v2/${name}/manifests/${digest.replace(":", "-")}`).then((reply) => reply.json());
  const bare = ({ manifests }) =>
    manifests.map(({ mediaType, digest, size }) => ({ mediaType, digest, size }));
  on(/manifests\/sha256-/, async (pass) => Response.json({ manifests: bare(await listed(pass)) }));
  assert.equal((await passes()).evidence, evidence);

  for (const status of [303, 406]) {
    on(/referrers/, () => new Response(null, { status, headers: { location: "/elsewhere" } }));
    assert.equal((await passes()).evidence, evidence);
  }

  on(/referrers/, async (pass, { url }) => {
    const [signature, sbom] = (await listed(pass)).manifests;
    const link = `<?page=2>; rel="next"`;
    return url.includes("page=2")
      ? Response.json({ manifests: [signature] })
      : Response.json({ manifests: [sbom] }, { headers: { link } });
  });
  front.seen.length = 0;
  assert.equal((await passes()).evidence, evidence);
  assert.ok(!front.seen.some(({ path }) => path.includes("sha256-")));
  on(/referrers/, async (pass) => {
    const [signature, sbom] = (await listed(pass)).manifests;
    return Response.json({ manifests: [...range(400).fill(sbom), signature] });
  });
  await passes();
  on(
    /referrers/,
    async (pass) => Response.json({ manifests: range(33).fill(bare(await listed(pass))[1]) }),
  );
  assert.match(await fails(1, "package_refused"), /over 32/);
  on(
    /referrers/,
    () =>
      Response.json({ manifests: [] }, {
        headers: { link: `</v2/${name}/referrers/${digest}?again>; rel="next"` },
      }),
  );
  assert.match(await fails(4, "registry_unavailable"), /without end/);

  front.handle = () => {};
  await oras(
    `attach ${login()} --artifact-type ${SIGNATURE} -a peppermill.lock.digest=${
      lockDigest(lock)
    } ${lock.locator} forged:${SIGNATURE}.ed25519`,
  );
  assert.match(await fails(1, "package_refused"), /2 signatures/);
  on(
    /referrers/,
    async (pass) => Response.json({ manifests: (await listed(pass)).manifests.slice(-1) }),
  );
  front.seen.length = 0;
  assert.match(await fails(1, "package_refused"), /not that of key/);
  assert.ok(!front.seen.some(({ path }) => path.includes(lock.bundle.digest)));
});

test("a bearer token comes only from a listed host, and a blob only from one, without credentials", async () => {
  using story = await published();
  const { home, front, listed, unlisted, name, passes, fails, on } = story;
  const challenge = ({ host }) =>
    front.handle = ({ headers }) =>
      headers.get("authorization") === "Bearer t0k" ? undefined : new Response(null, {
        status: 401,
        headers: {
          "www-authenticate":
            `Bearer realm="https://${host}/token",service="svc",scope="repository:all:*"`,
        },
      });
  listed.handle = () => Response.json({ access_token: "t0k" });
  challenge(listed);
  await passes();
  assert.deepEqual(listed.seen.splice(0), [{
    method: "GET",
    path: `/token?${new URLSearchParams({ service: "svc", scope: `repository:${name}:pull` })}`,
    authorization: BASIC,
  }]);
  await home.release("2.0.0", `${front.host}/${name}`);
  challenge(unlisted);
  assert.match(await fails(4, "sandbox_refused"), /\.auth/);

  const redirect = (pattern, origin) =>
    on(
      pattern,
      (_, { url }) => Response.redirect(`${origin}${new URL(url).pathname}?signature=hunter2`, 307),
    );
  const moved = { status: 302, headers: { location: "?moved" } };
  on(/blobs/, (pass, { url }) => url.includes("?") ? pass() : new Response(null, moved));
  await passes();
  const immutable = Response.json({ errors: [{ code: "TAG_INVALID" }] }, { status: 400 });
  on(/manifests\/\d/, (pass, { method }) => method === "PUT" ? immutable.clone() : pass());
  await home.release("2.0.0", `${front.host}/${name}`);
  await assert.rejects(home.release("3.0.0", `${front.host}/${name}`), /400, TAG_INVALID/);

  [listed.handle, listed.seen] = [() => {}, []];
  redirect(/blobs/, `https://${listed.host}`);
  await passes();
  assert.deepEqual(listed.seen.map(({ authorization }) => authorization), [null, null, null]);
  const said = [];
  listed.handle = async (_, pass) => new Response((await (await pass()).bytes()).fill(32, 0, 1));
  said.push(await fails(1, "package_refused"));
  listed[Symbol.dispose]();
  said.push(await fails(4, "registry_unavailable"));
  for (const origin of [`https://${unlisted.host}`, `http://${listed.host}`]) {
    redirect(/blobs/, origin);
    said.push(await fails(4, "sandbox_refused"));
  }
  redirect(/manifests/, `https://${listed.host}`);
  assert.match(await fails(4, "registry_unavailable"), /redirects/);
  assert.deepEqual(unlisted.seen, []);
  assert.deepEqual(said.filter((text) => text.includes("hunter2")), []);
});

test("slow, truncated, oversized and altered replies are refused, and fetch leaves nothing of them", async () => {
  using story = await published();
  const { home, front, lock, name, digest, on, fails } = story;
  const pointer = JSON.stringify({
    format: 1,
    projectId: "shop",
    generation: 1,
    planId: "p",
    verifiedAt: new Date().toISOString(),
    lock: { ...lock, locator: `${front.host}/${name}@${digest}` },
  });
  const bundle = new RegExp(lock.bundle.digest);
  const changed = (change) => async (pass) => new Response(change(await (await pass()).bytes()));
  const endless = () =>
    new Response(new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536)) }));
  const cases = [
    [bundle, changed((bytes) => bytes.subarray(0, -600)), 4, /gave only/],
    [bundle, changed((bytes) => Uint8Array.of(...bytes, 0)), 1, /longer than/],
    [
      bundle,
      changed((bytes) => bytes.fill(57, bytes.length - 1536, bytes.length - 1535)),
      1,
      /another digest/,
    ],
    [bundle, endless, 1, /longer than|not as its manifest/],
    [/manifests\/sha256:/, endless, 1, /longer than 262144/],
    [/manifests\/sha256:/, changed((bytes) => Uint8Array.of(...bytes, 32)), 1, /another digest/],
    [/referrers/, () => new Response("<html>"), 1, /not JSON/],
    [/blobs/, () => new Response(null, { status: 503 }), 4, /answered 503/],
  ];
  for (const [pattern, answer, status, message] of cases) {
    on(pattern, answer);
    assert.match(
      await home.fails(
        "package fetch --into packages/out",
        status,
        status === 1 ? "package_refused" : "registry_unavailable",
        pointer,
      ),
      message,
    );
    assert.deepEqual(home.list("packages/out"), []);
  }
  on(bundle, () => new Response(new ReadableStream()));
  assert.match(await fails(4, "registry_unavailable"), /time/);
});

test("fetch with the same pointer puts the signed files back, whatever was altered", async () => {
  using story = await published();
  const { home, text } = story;
  const verifiedAt = new Date().toISOString();
  const lock = JSON.parse(text);
  const pointer = { format: 1, projectId: "shop", generation: 1, planId: "p", verifiedAt, lock };
  const fetch = () => home.ok("package fetch --into packages/live", JSON.stringify(pointer));
  const { path } = await fetch();
  const look = async () =>
    await home.sh(`find ${path} -printf '%p %y %m %n\\n' | sort`) +
    await home.sh(`find ${path} -type f -exec sha256sum {} + | sort`);
  const signed = await look();
  const alterations = [
    ["printf 6.6.6 > index.js", "index.js"],
    ["echo >> index.js", "index.js"],
    ["rm index.js", "index.js"],
    ["chmod +x index.js", "index.js"],
    ["chmod u+s bin/*", "bin/é run"],
    ["chmod 777 .", "."],
    ["sed -i s/1.0.0/6.6.6/ peppermill-package.json", "peppermill-package.json"],
    ["touch bin/extra", "bin/extra"],
    ["mkdir node_modules", "node_modules"],
    ["mv index.js ../../moved; ln -s ../../moved index.js", "index.js"],
    ["mv bin ../../bin; ln -s ../../bin bin", "bin"],
    ["ln index.js ../../second", "index.js"],
    ["here=$PWD; mv $here ../../whole; ln -s ../whole $here", "."],
  ];
  for (const [script, named] of alterations) {
    await home.sh(`cd ${path}; ${script}`);
    assert.equal((await fetch()).repaired, named, script);
    assert.equal(await look(), signed, script);
  }
  const inode = () => Deno.statSync(home.path(path)).ino;
  const before = inode();
  assert.equal((await fetch()).repaired, undefined);
  assert.equal(inode(), before);
});

test("fetch switches a folder from one whole generation to the next, and never back", async () => {
  using story = await published();
  const { home, real, name, text } = story;
  const verifiedAt = new Date().toISOString();
  const pointer = (generation, lock) =>
    JSON.stringify({
      format: 1,
      projectId: "shop",
      generation,
      planId: "p",
      verifiedAt,
      lock: JSON.parse(lock),
    });
  const [second, fetch] = [
    await home.release("2.0.0", `${real.host}/${name}`),
    "package fetch --into packages/live",
  ];
  const live = () =>
    home.read(`packages/live/${home.read("packages/live/current").trim()}/index.js`);
  const { path } = await home.ok(fetch, pointer(1, text));
  assert.equal(
    await home.sh(`cd ${path}; stat -c %a . bin index.js; './bin/é run'`),
    "755\n755\n644\nhi\n",
  );

  for (const _ of range(2)) assert.equal((await home.ok(fetch, pointer(1, text))).path, path);

  const seen = new Set([live()]);
  const reader = setInterval(() => seen.add(live()), 1);
  for (const generation of range(4)) {
    await home.ok(fetch, pointer(2 + generation, generation % 2 ? text : second));
  }
  clearInterval(reader);
  assert.deepEqual([...seen].sort(), ["1.0.0", "2.0.0"]);
  assert.equal(home.list("packages/live").length, 3);
  await home.fails(fetch, 3, "conflict", pointer(4, second));

  home.trust({ notAfter: new Date().toISOString() });
  for (const lock of [text, second]) {
    await home.ok("package fetch --as packages/plain", pointer(1, lock));
  }
  assert.equal(home.read("packages/plain/index.js"), "2.0.0");
  await home.fails("package fetch --as packages/src", 3, "conflict", pointer(1, text));
  home.trust({ revoked: true });
  await home.fails(fetch, 1, "package_refused", pointer(6, second));
  assert.equal(live(), "1.0.0");
});
