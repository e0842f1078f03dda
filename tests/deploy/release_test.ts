import assert from "node:assert/strict";
import { EDGE, EXECUTABLES } from "../../src/site/executables.ts";
import { ROOT } from "../../scripts/lib/task.ts";
import { findTool } from "../../scripts/lib/tools.ts";
import { freshClone, offline, STORY, STORY_ENDS } from "../kit/deploy.ts";
import { commandsOf } from "../kit/guides.ts";
import { scratch, sh, testWith } from "../kit/process.ts";

const NEEDS = ["mounts", "busybox", "qemu-aarch64-static"];

let made;
async function release() {
  const out = scratch();
  await sh(`deno task release --out ${out}`, { cwd: ROOT });
  return out;
}

async function unpacked(suffix) {
  const cwd = scratch();
  await sh(`tar -xzf ${await (made ??= release())}/peppermill-*-${suffix}.tar.gz`, { cwd });
  return `${cwd}/peppermill`;
}

/** The story, with nothing on PATH but these executables and BusyBox. */
async function storyWith(prefix, home = "") {
  const [tools, cwd] = [scratch(), scratch()];
  const script = `${findTool("busybox")} --install -s ${tools}; ${home}
    env -i PATH=${prefix}/bin:${tools} HOME=${cwd} sh -euc 'peppermill init; peppermill-gate & eval "$1"' sh "$STORY"`;
  assert.match(await offline(script, { cwd, env: { STORY } }), STORY_ENDS);
}

testWith(
  NEEDS,
  "a release has its sums, licences and permissions, and works with no Deno and no network",
  async () => {
    const cwd = await unpacked("x86_64");
    assert.equal(
      (await sh("sha256sum -c SHA256SUMS", { cwd: await made })).match(/: OK/g).length,
      4,
    );
    const licences = Deno.readTextFileSync(`${cwd}/THIRD-PARTY-LICENSES`);
    for (const name of ["deno", "postgres", "jose", "@stricli/core"]) {
      assert.ok(licences.includes(`==== ${name} `), name);
    }
    assert.doesNotMatch(licences, /==== (fast-check|oidc-provider)/);
    const permissions = JSON.parse(Deno.readTextFileSync(`${cwd}/permissions.json`));
    assert.deepEqual(Object.keys(permissions), Object.keys(EXECUTABLES));
    for (const [name, grants] of Object.entries(permissions)) {
      assert.deepEqual(JSON.parse(await sh(`bin/${name} --permissions`, { cwd })), grants);
      const script = Deno.readTextFileSync(`${cwd}/bin/${name}`);
      assert.ok(!script.includes("/npm/") && !script.includes(ROOT), name);
      const [, launcher] = script.split("\n", 2);
      for (const [kind, list] of Object.entries(grants)) {
        assert.equal(new RegExp(`--allow-${kind}=([^ ']+)`).exec(launcher)?.[1] ?? "", `${list}`);
      }
    }
    for (const name of EDGE) assert.ok(Deno.statSync(`${cwd}/bin/${name}`).size < 300_000, name);
    await storyWith(cwd);
  },
);

testWith(
  NEEDS,
  "an install from a fresh clone has the release's scripts to the byte, and outlives the clone",
  async () => {
    const [clone, prefix] = [await freshClone(), scratch()];
    await sh(`deno task install --prefix ${prefix}`, { cwd: clone });
    await sh(`rm -rf ${clone}; diff -r ${prefix}/bin ${await unpacked("x86_64")}/bin`);
    await storyWith(prefix);
  },
);

testWith(NEEDS, "the router's archive for aarch64 runs the story under qemu", async () => {
  const prefix = await unpacked("aarch64-router");
  await sh(`sed -i 's|^exec |exec ${findTool("qemu-aarch64-static")} |' lib/peppermill/deno`, {
    cwd: prefix,
  });
  await storyWith(prefix, "mount -t tmpfs tmpfs /etc");
});

/** It stands in for OpenWrt's, and for procd: it starts the init script's command. */
const RC_COMMON = `. "$1"
procd_open_instance() { :; }
procd_set_param() { name=$1; shift; case $name in command) command=$*;; env) export "$@";; esac; }
procd_close_instance() { $command & }
[ "$2" != start ] || start_service`;

/** A group of our own below the one that we are in, or with cgroup v2 at the top. */
function memoryGroup(bytes) {
  const [, own] = /:memory:(.*)/.exec(Deno.readTextFileSync("/proc/self/cgroup")) ?? [];
  const path = `/sys/fs/cgroup${own ? `/memory${own}` : ""}/peppermill-test-${Deno.pid}`;
  Deno.mkdirSync(path);
  const limits = own
    ? { "memory.limit_in_bytes": bytes, "memory.swappiness": 0 }
    : { "memory.max": bytes, "memory.swap.max": 0 };
  for (const [name, value] of Object.entries(limits)) {
    Deno.writeTextFileSync(`${path}/${name}`, `${value}`);
  }
  return {
    enter: `echo $BASHPID > ${path}/cgroup.procs`,
    [Symbol.dispose]: () => Deno.removeSync(path),
  };
}

testWith(
  NEEDS,
  "the router's guide and the story run in a root with only BusyBox, in 64 MiB",
  async () => {
    const [cwd, archives] = [scratch(), await (made ??= release())];
    using group = memoryGroup(64 << 20);
    await assert.rejects(
      sh(`${group.enter}; exec deno eval 'new Uint8Array(64 << 20).fill(1)'`),
      /exited with 137/,
    );
    const script = `mkdir -p bin dev proc tmp usr/bin etc/{init.d,crontabs} root
    cp ${findTool("busybox")} bin/busybox; chroot . /bin/busybox --install -s /bin
    echo "$RC_COMMON" > etc/rc.common; install /dev/null etc/init.d/cron; cp ${archives}/{SHA256SUMS,*x86_64-router*} root
    mount --rbind /dev dev; mount -t proc proc proc
    (${group.enter}; exec env -i PATH=/usr/bin:/bin HOME=/root $(type -P chroot) . sh -euc "cd; $GUIDE")`;
    const env = { RC_COMMON, GUIDE: `${commandsOf("docs/install-router.md")}\n${STORY}` };
    assert.match(await offline(script, { cwd, env }), STORY_ENDS);
  },
);

Deno.test("the packed library is used, with its types, from another project", async () => {
  const [clone, cwd] = [await freshClone(), scratch()];
  await sh(`deno pack --output ${cwd}/peppermill.tgz`, { cwd: clone });
  const page = Deno.readTextFileSync(`${ROOT}/docs/library.md`);
  Deno.writeTextFileSync(`${cwd}/main.ts`, /^```ts\n(.*?)^```/ms.exec(page)[1]);
  const script = `rm -rf ${clone}; echo '{ "type": "module" }' > package.json
    npm install --silent --no-audit --prefer-offline ./peppermill.tgz
    deno run --check -R=keyring,backup,state -W=keyring,backup,state --allow-sys=uid main.ts
    sed -i s/subject:/subjekt:/ main.ts; deno check main.ts 2>&1 || true`;
  assert.match(await sh(script, { cwd }), /^user:alice\n.*'subjekt' does not exist/s);
});

testWith(["actionlint"], "actionlint accepts the workflow", async () => {
  assert.equal(await sh(`${findTool("actionlint")} .github/workflows/ci.yml`, { cwd: ROOT }), "");
});
