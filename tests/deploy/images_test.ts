import assert from "node:assert/strict";
import { dirname } from "node:path";
import { EXECUTABLES } from "../../src/site/executables.ts";
import { ROOT } from "../../scripts/lib/task.ts";
import { readyCluster, withPostgres } from "../kit/cluster.ts";
import { findTool } from "../../scripts/lib/tools.ts";
import { copyGlibc } from "../../scripts/lib/targets.ts";
import { archives, freshClone, offline, STORY, STORY_ENDS } from "../kit/deploy.ts";
import { commandsOf } from "../kit/guides.ts";
import { equip, keysetOf, managerSite } from "../kit/approvals.ts";
import { COMPILER, freePort, scratch, sh, testWith } from "../kit/process.ts";

const NEEDS = ["mounts", "busybox", "buildah", "compile"];

/** buildah with a store of its own, and `deno task compile` with the runtime that can be had here. */
const prelude = (store) => `
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --storage-driver vfs --root ${store}/root --runroot ${store}/run "$@"; }
deno() { command deno "$@" --deno ${COMPILER}; }`;

const [STOCK, ALONE] = commandsOf("docs/install-images.md").split(/(?=^deno task compile)/m);

testWith(
  [...NEEDS, "docker-compose", "caddy"],
  "the stock image runs any executable, and the Compose file's services admit only a valid token",
  async () => {
    const [cwd, store] = [scratch(), scratch()];
    // It stands in for Debian's image, which cannot be pulled here.
    copyGlibc(Deno.build.arch, `${cwd}/base/lib`);
    await sh(
      `${prelude(store)}
      (cd base; mkdir bin lib64 tmp; chmod 1777 tmp; cp lib/ld-* lib64; cp ${
        findTool("busybox")
      } bin; chroot . /bin/busybox --install -s /bin)
      base=$(buildah from scratch); buildah copy -q $base base /; buildah commit -q $base debian:stable-slim
      cp ${await archives()}/*x86_64.tar.gz .; ${STOCK}
      ln -s "$(buildah mount "$(buildah from peppermill)")" image
      buildah inspect --type image --format '{{range .OCIv1.Config.Env}}{{.}} {{end}}' peppermill > environment
      ${
        findTool("docker-compose")
      } -f peppermill/deploy/compose/compose.yaml config --format json > compose.json`,
      { cwd },
    );
    assert.equal(await sh("find image/ -name node_modules -o -name deno | wc -l", { cwd }), "1\n");

    const { services } = JSON.parse(Deno.readTextFileSync(`${cwd}/compose.json`));
    assert.deepEqual(Object.keys(services).filter((name) => services[name].ports), ["caddy"]);
    const variables = ({ environment }) =>
      Object.entries(environment).map((pair) => pair.join("=").replace(/=\w+:/, "=127.0.0.1:"))
        .join(" ");
    const inImage = (service, ...command) =>
      `env -i $(cat environment) ${
        variables(service)
      } $(type -P unshare) -R image -w /var/lib/peppermill ` +
      `-S 65532 -G 65532 ${[...service.entrypoint ?? [], ...command].join(" ")}`;
    const { admin, gate, caddy, service } = services;
    const script =
      `root=$(realpath image); mkdir -p $root/{proc,dev}; cp -a $root/var/lib/peppermill volume
      mount --bind $root $root; mount -o remount,bind,ro $root; mount -t tmpfs tmpfs $root/tmp
      mount -t proc proc $root/proc; mount --rbind /dev $root/dev; mount --bind volume $root/var/lib/peppermill
      for name in ${Object.keys(EXECUTABLES).join(" ")}; do ${
        inImage(gate, "$name", "--version")
      }; done | uniq -c
      ${inImage(admin, ...admin.command)} > /dev/null
      ${inImage(gate, ...gate.command)} > gate.log &
      export PATH=$PATH:${dirname(findTool("caddy"))} HOME=$PWD
      ${service.command.map((word) => `'${word}'`).join(" ")} &> /dev/null &
      ${variables(caddy)} caddy run --config ${caddy.volumes[0].source} &> caddy.log &
      TOKEN=$(${
        inImage(admin, "credential issue --subject user:alice")
      } | awk '/^token/ { print $2 }')
      curl -fs --retry 60 --retry-all-errors --retry-delay 1 -H "Authorization: Bearer $TOKEN" http://127.0.0.1:8080/
      curl -so /dev/null -w ' %{http_code}\\n' -H 'X-Auth-Subject: user:alice' http://127.0.0.1:8080/; cat gate.log`;
    assert.match(
      await offline(script, { cwd }),
      new RegExp(
        `^ +${
          Object.keys(EXECUTABLES).length
        } \\S+\nHello, user:alice 401\nListening on http://0.0.0.0:7480`,
      ),
    );
    await sh(`rm -rf ${store} ${cwd}`);
  },
);

testWith(
  NEEDS,
  "the guide's images hold one executable and glibc, and run the story on a read-only root",
  async () => {
    const [cwd, store] = [await freshClone(), scratch()];
    const built = await sh(
      `${prelude(store)}\n${ALONE}
    buildah inspect --format '{{.OCIv1.Config.User}} {{.OCIv1.Config.Entrypoint}}' peppermill-gate-alone
    for name in peppermill peppermill-gate; do ln -s "$(buildah mount "$(buildah from $name-alone)")" $name; done
    cd peppermill-gate; find . -type f ! -path './lib*'`,
      { cwd },
    );
    assert.match(
      built,
      /status +created.*"keyring".*65532:65532 \[\/peppermill\]\.\/peppermill\n$/s,
    );

    const script = `for name in peppermill peppermill-gate; do
      root=$(realpath $name); mkdir -p $root/{proc,dev}; mount --bind $root $root; mount -o remount,bind,ro $root
      mount -t proc proc $root/proc; mount --rbind /dev $root/dev; mount --bind dist/volume $root/var/lib/peppermill
    done
    image() { name=$1; shift; env -i $(type -P unshare) -R ${cwd}/$name -w /var/lib/peppermill -S 65532 -G 65532 /peppermill "$@"; }
    peppermill() { image peppermill "$@"; }
    image peppermill-gate &
    cd dist/volume; ${STORY}`;
    assert.match(await offline(script, { cwd }), STORY_ENDS);
    await sh(`rm -rf ${store} ${cwd}`);
  },
);

/** For each other executable, its arguments, and what it then says. */
const RUNS = {
  "peppermill-gc": ["acknowledgements", /compacted +0/, "edge"],
  "peppermill-setup": ["project list", /shop/],
  "peppermill-admin": ["credential issue --subject user:a", /pmill_/],
  "peppermill-cluster-gate": ["", /Listening on http:/],
  "peppermill-cluster-gc": ["acknowledgements", /compacted +0/],
  "peppermill-kubernetes": ["peppers", /There is no .*namespace/],
  "peppermill-deliver": ["issue worker:a --file workers/a", /published/],
  "peppermill-worker-manager": ["", /Listening on https:/],
  "peppermill-package-manager": ["", /Listening on https:/],
  "peppermill-request": ["package pending shop", /None/],
  "peppermill-worker-executor": ["--command import/command", /shop has no plan p/],
  "peppermill-package": ["keygen acme", /publicKey/],
  "peppermill-package-executor": ["", /None/],
  "peppermill-output-gc": ["", /removed +0/],
  "peppermill-output-retire": ["rotate", /created/],
};

withPostgres()(
  "every other executable is compiled, and runs in its image",
  async (server) => {
    assert.equal(Object.keys(RUNS).length + 2, Object.keys(EXECUTABLES).length);
    const site = {
      gate: { listen: "127.0.0.1:0" },
      managers: { ...managerSite("worker").managers, ...managerSite("package").managers },
      kubernetes: { name: "test", servers: [`127.0.0.1:${freePort()}`] },
      postgres: { hosts: [server.address] },
    };
    const home = await equip(await readyCluster(server, { site }), "package");
    await home.as("alice");
    const files = {
      "site.json": site,
      "config/worker-manager-keyset.json": keysetOf("worker"),
      "config/publishers.json": { keys: [] },
      "import/command": {
        authority: "worker",
        projectId: "shop",
        planId: "p",
        digest: "0".repeat(64),
      },
    };
    await home.sh(
      "mkdir import workers edge; (cd edge; peppermill init); for kind in crt key; do cp config/{package,worker}-manager.$kind; done",
    );
    for (const [name, value] of Object.entries(files)) {
      Deno.writeTextFileSync(
        home.path(name),
        JSON.stringify(value),
      );
    }

    const cwd = scratch();
    const steps = Object.entries(RUNS).map(([name, [args, expected, below = ""]]) =>
      `(cd ${ROOT}; deno task -q compile --glibc --site ${
        home.path("site.json")
      } --out ${cwd}/context ${name})
    buildah bud -q -f ${ROOT}/deploy/Containerfile --build-arg NAME=${name} -t ${name} context; rm -r context
    buildah run -v ${home.dir}/${below}:/var/lib/peppermill "$(buildah from ${name})" -- /peppermill ${args} &> ${name}.log &
    ${
        /Listening/.test(expected)
          ? `until [ -s ${name}.log ]; do sleep 0.1; done`
          : "wait $! || true"
      }`
    );
    // A PID namespace ends the servers with the script.
    await sh(
      `chown -R 65532:65532 ${home.dir}; exec unshare --mount --pid --fork --mount-proc bash -euc "$STEPS"`,
      {
        cwd,
        env: { STEPS: [prelude(cwd), ...steps].join("\n") },
      },
    );
    for (const [name, [, expected]] of Object.entries(RUNS)) {
      assert.match(Deno.readTextFileSync(`${cwd}/${name}.log`), expected, name);
    }
    await sh(`rm -rf ${cwd}`);
  },
  [...NEEDS, "openssl"],
);
