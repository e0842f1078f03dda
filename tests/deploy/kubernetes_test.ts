import assert from "node:assert/strict";
import { dirname } from "node:path";
import { ROOT } from "../../scripts/lib/task.ts";
import { findTool } from "../../scripts/lib/tools.ts";
import { withKubernetes, withSecret } from "../kit/workers.ts";
import { commandsOf } from "../kit/guides.ts";
import { build, request } from "../kit/home.ts";
import { equip, keysetOf, managerSite } from "../kit/approvals.ts";
import { publisher } from "../kit/packages.ts";
import { exec, scratch, spawn } from "../kit/process.ts";

const SITE = JSON.parse(Deno.readTextFileSync(`${ROOT}/deploy/sites/kubernetes.json`));

/** In a kubelet's place: lays a Pod's volumes out below a new folder, as it would below the root. */
async function volumesOf({ containers: [container], volumes, ...pod }, kubectl, ca) {
  async function filesOf({ secret, configMap, serviceAccountToken }) {
    if (serviceAccountToken) {
      return {
        [serviceAccountToken.path]: await kubectl("create", "token", pod.serviceAccountName),
      };
    }
    const { name, secretName = name, items, optional } = secret ?? configMap;
    // No controller runs here to make this one.
    if (name === "kube-root-ca.crt") return { "ca.crt": ca };
    const found = await kubectl(
      "get",
      secret ? "secret" : "configmap",
      secretName,
      "-o=json",
      `--ignore-not-found=${!!optional}`,
    );
    const { data = {} } = JSON.parse(found || "{}");
    const wanted = items ?? Object.keys(data).map((key) => ({ key, path: key }));
    return Object.fromEntries(
      wanted.map(({ key, path }) => [path, secret ? Uint8Array.fromBase64(data[key]) : data[key]]),
    );
  }
  const [root, paths] = [scratch(), []];
  for (const { name, mountPath } of container.volumeMounts) {
    const volume = volumes.find((one) => one.name === name);
    const mode = (volume.projected ?? volume.secret ?? volume.configMap).defaultMode;
    Deno.mkdirSync(`${root}${mountPath}/..data`, { recursive: true });
    for (const source of volume.projected?.sources ?? [volume]) {
      for (const [file, content] of Object.entries(await filesOf(source))) {
        const path = `${root}${mountPath}/..data/${file}`;
        Deno.writeFileSync(path, await new Blob([content]).bytes(), { mode });
        Deno.chownSync(path, 0, pod.securityContext.fsGroup);
        Deno.symlinkSync(`..data/${file}`, `${root}${mountPath}/${file}`);
        paths.push(file);
      }
    }
  }
  Deno.chmodSync(root, 0o755);
  return { root, paths };
}

withKubernetes()(
  "the example is accepted at the restricted level, and each Pod works with what it mounts",
  async (server, kubernetes) => {
    const servers = [kubernetes.servers[0].address];
    const home = await equip(
      await withSecret(server, kubernetes, servers, managerSite("worker")),
      "worker",
    );
    await publisher(home, []);
    Deno.writeTextFileSync(
      home.path("config/package-manager-keyset.json"),
      JSON.stringify(keysetOf("package")),
    );
    await home.sh(`for kind in crt key; do cp config/{worker,package}-manager.$kind; done
    sed 's/apps/${home.name}/g' ${ROOT}/deploy/kubernetes/example-worker/approved.yaml > approved.yaml`);
    await kubernetes.kubectl("apply", "-f", home.path("approved.yaml"));
    {
      await using _ = await home.manager();
      const planId = await home.approved(
        `issue shop worker:shop/a ${home.target} --deployment billing`,
      );
      await home.sh(`peppermill-request worker command shop ${planId} > command.json`);
    }
    await home.sh(
      `PATH=$PATH:${dirname(findTool("kubectl"))}; OVERLAY=${ROOT}/deploy/kubernetes/example
    export KUBECONFIG=${kubernetes.folder}/kubeconfig KUBECACHEDIR=cache
    kubectl() { command kubectl --warnings-as-errors "$@"; }
    ${commandsOf("docs/install-kubernetes.md")}`,
    );

    const kubectl = (...args) => kubernetes.kubectl("-n", "peppermill", ...args);
    const get = async (kinds) => JSON.parse(await kubectl("get", kinds, "-o", "json")).items;
    const workloads = Object.fromEntries(
      (await get("deployments,jobs,cronjobs")).map((
        { kind, metadata, spec },
      ) => [metadata.name.replace("peppermill-", ""), { kind, ...spec.jobTemplate?.spec ?? spec }]),
    );
    const { kind, backoffLimit } = workloads["worker-executor"];
    assert.deepEqual({ kind, backoffLimit }, { kind: "Job", backoffLimit: 0 });
    for (
      const { replicas, template } of [workloads["worker-manager"], workloads["package-manager"]]
    ) {
      const [rule] =
        template.spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution;
      assert.equal(replicas, 2);
      assert.deepEqual(rule.labelSelector.matchLabels, template.metadata.labels);
    }
    const policy = (await get("networkpolicies")).find(({ metadata }) =>
      metadata.name === "peppermill-worker-executor"
    );
    assert.deepEqual(policy.spec.egress.flatMap(({ ports }) => ports.map(({ port }) => port)), [
      53,
      53,
    ]);

    const admit = (spec) => {
      const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "trial" }, spec };
      Deno.writeTextFileSync(home.path("pod.json"), JSON.stringify(pod));
      return kubectl("create", "--dry-run=server", "-f", home.path("pod.json"));
    };
    await assert.rejects(
      admit({ ...workloads["output-gc"].template.spec, securityContext: {} }),
      /restricted/,
    );

    // The shipped site, with its paths below the working directory and its addresses on loopback.
    const listen = "127.0.0.1:0";
    const bin = build({
      home: `.${SITE.home}`,
      folders: { config: `.${SITE.folders.config}` },
      postgres: { hosts: [server.address] },
      kubernetes: { name: "test", servers, account: `.${SITE.kubernetes.account}` },
      managers: { worker: { listen }, package: { listen } },
    });
    Deno.copyFileSync(Deno.execPath(), `${bin}/deno`);
    const ca = Deno.readTextFileSync(`${kubernetes.folder}/apiserver.crt`);
    using client = Deno.createHttpClient({ caCerts: [home.read("config/request/ca.pem")] });
    const ROLES = {
      "cluster-gate": "runtime",
      "deliver-recover": "admin",
      "deliver-cleanup": "admin",
    };
    assert.equal(Object.keys(workloads).length, 8);
    for (const [name, { kind, template: { spec } }] of Object.entries(workloads)) {
      await admit(spec);
      const [{ image, args = [], readinessProbe, livenessProbe }] = spec.containers;
      const [program] = /peppermill[\w-]+/.exec(image);
      const { root, paths } = await volumesOf(spec, kubectl, ca);
      assert.equal(spec.serviceAccountName, program);
      assert.equal(spec.automountServiceAccountToken, false, name);
      assert.deepEqual(paths.filter((path) => path.endsWith(".url")), [
        `${ROLES[name] ?? name}.url`,
      ]);
      const { runAsUser, fsGroup } = spec.securityContext;
      const argv = [
        ...[
          "setpriv",
          `--reuid=${runAsUser}`,
          `--regid=${runAsUser}`,
          `--groups=${fsGroup}`,
          `${bin}/${program}`,
        ],
        ...args.map((arg) => arg.replace(/^\//, "")),
      ];
      const options = { cwd: root, env: { PATH: `${bin}:/usr/bin`, DENO_DIR: "/nonexistent" } };
      if (kind !== "Deployment") {
        const { code, stderr } = await exec(argv, options);
        assert.equal(code, 0, `${name}: ${stderr}`);
        continue;
      }
      await using process = spawn(argv, options);
      const [, address] = await process.waitFor(/Listening on \w+(\S+)\n/);
      for (const { httpGet: { scheme, port, path } } of [readinessProbe, livenessProbe]) {
        assert.equal((SITE.managers[name.split("-")[0]] ?? SITE.gate).listen, `0.0.0.0:${port}`);
        assert.equal((await request(scheme + address + path, { client })).status, 200);
      }
    }
    assert.equal((await home.ok("credential verify", await home.held())).subject, "worker:shop/a");
    Deno.removeSync(`${bin}/deno`);
  },
  ["root", "openssl"],
);
