import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { EDGE, EXECUTABLES } from "../../src/site/executables.ts";
import { ROOT } from "../../scripts/lib/task.ts";
import { findTool } from "../../scripts/lib/tools.ts";
import { archives, freshClone, offline, STORY, STORY_ENDS } from "../kit/deploy.ts";
import { commandsOf } from "../kit/guides.ts";
import { scratch, sh, testWith } from "../kit/process.ts";

const NEEDS = ["mounts", "busybox", "qemu-aarch64-static"];

async function unpacked(suffix) {
  const cwd = scratch();
  await sh(`tar -xzf ${await archives()}/peppermill-*-${suffix}.tar.gz`, { cwd });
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
      (await sh("sha256sum -c SHA256SUMS", { cwd: await archives() })).match(/: OK/g).length,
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
      const launcher = script.split("\n", 2)[1].split("; exec ").at(-1);
      for (const [kind, list] of Object.entries(grants)) {
        assert.equal(new RegExp(`--allow-${kind}=([^ ']+)`).exec(launcher)?.[1] ?? "", `${list}`);
      }
    }
    for (const name of EDGE) assert.ok(Deno.statSync(`${cwd}/bin/${name}`).size < 300_000, name);
    const complete = `source completions/peppermill; COMP_WORDS=(bin/peppermill roll); COMP_CWORD=1
      _peppermill; echo $COMPREPLY`;
    assert.equal(await sh(complete, { cwd }), "rollover\n");
    for (
      const page of [
        "README.md",
        ...Array.from(Deno.readDirSync(`${cwd}/docs`), ({ name }) => `docs/${name}`),
      ]
    ) {
      for (
        const [, link] of Deno.readTextFileSync(`${cwd}/${page}`).matchAll(/\]\((?!http)([^)#]+)/g)
      ) {
        assert.ok(existsSync(`${cwd}/${dirname(page)}/${link}`), `${page} links to ${link}`);
      }
    }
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

testWith(
  ["mounts"],
  "a machine without the other processor's glibc makes the rest, and says what it left out",
  async () => {
    const out = scratch();
    const script = `mount -t tmpfs tmpfs /usr/aarch64-linux-gnu
    GZIP=-1 deno task release --out ${out} 2>&1
    deno task compile --glibc --target aarch64 --out ${out} 2>&1 || echo failed`;
    const said = await sh('unshare --mount bash -euc "$SCRIPT"', {
      cwd: ROOT,
      env: { SCRIPT: script },
    });
    assert.match(
      said,
      /Left out \S+aarch64-router.tar.gz.*apt-get install libc6-arm64-cross.*failed\n$/s,
    );
    const listed = Deno.readTextFileSync(`${out}/SHA256SUMS`).match(/\w+(-router)?(?=\.tar)/g);
    assert.deepEqual(listed, ["x86_64", "x86_64-router", "aarch64"]);
    Deno.removeSync(out, { recursive: true });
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
procd_close_instance() { $command & echo $! > /tmp/gate.pid; }
case $2 in start | restart) start_service ;; esac`;

/** It stands in for sysupgrade: only the listed files outlast the firmware, and not their folders. */
const SYSUPGRADE = `kill $(cat /tmp/gate.pid); while [ -n "$(status x)" ]; do sleep 0.1; done
tar -cf /tmp/kept.tar $(find $(cat /etc/sysupgrade.conf) -type f -o -type l)
rm -r /etc/peppermill /opt/peppermill /usr/bin/peppermill* /etc/init.d/peppermill
(umask 022; tar -xf /tmp/kept.tar -C /); stat -c %a /etc/peppermill/keyring`;
const ADMITTED = `for _ in $(seq 600); do [ -n "$(status x)" ] && break; sleep 0.1; done
echo "afterwards $(status "$old") $(status "$new")"`;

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
    const [cwd, released] = [scratch(), await archives()];
    using group = memoryGroup(64 << 20);
    await assert.rejects(
      sh(`${group.enter}; exec deno eval 'new Uint8Array(64 << 20).fill(1)'`),
      /exited with 137/,
    );
    const script = `mkdir -p bin dev proc tmp usr/bin etc/{init.d,crontabs} root
    cp ${findTool("busybox")} bin/busybox; chroot . /bin/busybox --install -s /bin
    echo "$RC_COMMON" > etc/rc.common; install /dev/null etc/init.d/cron; cp ${released}/{SHA256SUMS,*x86_64-router*} root
    mount --rbind /dev dev; mount -t proc proc proc
    (${group.enter}; exec env -i PATH=/usr/bin:/bin HOME=/root $(type -P chroot) . sh -euc "cd; $GUIDE")`;
    const guide = commandsOf("docs/install-router.md");
    const reopened = `kill $(cat /tmp/gate.pid); while [ -n "$(status x)" ]; do sleep 0.1; done
      chmod 755 /etc/peppermill/*; /etc/init.d/peppermill start`;
    const steps = [
      guide,
      STORY,
      SYSUPGRADE,
      guide,
      ADMITTED,
      reopened,
      ADMITTED,
      "cat /etc/crontabs/root",
    ];
    const said = await offline(script, { cwd, env: { RC_COMMON, GUIDE: steps.join("\n") } });
    assert.match(said, new RegExp(`${STORY_ENDS.source}755\n`));
    assert.equal(said.match(/afterwards 401 200/g).length, 2, said);
    assert.equal(said.match(/rollover complete --due/g).length, 1, "the cron line is there once");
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
