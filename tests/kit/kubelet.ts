// In the place of a scheduler, a kubelet and kube-proxy: runs the Pods of a real API server and its
// real controllers as processes, each below a root of its own. They share the machine's loopback.
import { dirname } from "node:path";
import { Kubernetes } from "../../scripts/lib/kubernetes.ts";
import { findTool } from "../../scripts/lib/tools.ts";
import { quote } from "../../src/platform/shell.ts";
import { stockBuild } from "./home.ts";
import { freePort, scratch, sh, sleep, spawn } from "./process.ts";

const CONTROLLERS =
  "deployment,replicaset,job,disruption,garbagecollector,root-ca-cert-publisher,serviceaccount";

/** How long a Service goes on sending connections to a Pod that was deleted, even if it has ended. */
const PROXY_LAG = 2000;

const isRouted = ({ ready, wasReady, deletedAt }) =>
  deletedAt ? wasReady && Date.now() < deletedAt + PROXY_LAG : ready;

/** `kubectl exec` and `port-forward` need a kubelet. Every other command is the real one's. */
const kubectlScript = (kubectl, pods) =>
  `#!/bin/sh
case " $* " in
  *" port-forward "*) exec ${kubectl} "$1" "$2" get "$4" > /dev/null ;;
  *" exec "*)
    until [ "$1" = -i ]; do shift; done
    enter=${pods}/\${2#pod/}/$4.enter
    shift 5
    exec sh "$enter" "$@" ;;
esac
exec ${kubectl} --warnings-as-errors "$@"
`;

export class Kubelet {
  /** Every Pod that it has seen, with `process`, `ready`, `endedAt` and `files`. */
  pods = new Map();
  folder = scratch();
  #stopped = false;
  #work = [];
  #listeners = [];

  /** Build a home before this: a build blocks the thread for longer than the server waits. */
  static async start() {
    const kubelet = new Kubelet();
    kubelet.bin = stockBuild();
    const kubernetes = kubelet.kubernetes = await Kubernetes.create(scratch());
    const read = (name) => Deno.readTextFileSync(`${kubernetes.folder}/${name}`);
    kubelet.client = Deno.createHttpClient({ caCerts: [read("apiserver.crt")] });
    kubelet.authorization = `Bearer ${read("tokens.csv").split(",")[0]}`;
    kubelet.controllers = spawn([
      findTool("kube-controller-manager"),
      ...["--kubeconfig=kubeconfig", "--root-ca-file=apiserver.crt", "--leader-elect=false"],
      ...["--secure-port=0", `--controllers=${CONTROLLERS}`],
    ], { cwd: kubernetes.folder });
    const script = kubectlScript(findTool("kubectl"), kubelet.folder);
    Deno.writeTextFileSync(`${kubelet.folder}/kubectl`, script, { mode: 0o755 });
    kubelet.#keep(kubelet.#watch());
    return kubelet;
  }

  /** What a shell needs for `kubectl` and `helm` to reach this API server, and no other. */
  get env() {
    const { folder } = this.kubernetes;
    const tools = ["helm", "jq"].map((tool) => dirname(findTool(tool)));
    return {
      PATH: [this.folder, ...tools, Deno.env.get("PATH")].join(":"),
      KUBECONFIG: `${folder}/kubeconfig`,
      KUBECACHEDIR: `${folder}/cache`,
      HELM_CACHE_HOME: `${folder}/helm`,
    };
  }

  /** Calls the core API in the namespace `peppermill`. Gives undefined for what is not there. */
  async api(path, method = "GET", body) {
    const type = method === "PATCH" ? "merge-patch+json" : "json";
    const reply = await fetch(
      `https://${this.kubernetes.servers[0].address}/api/v1/namespaces/peppermill/${path}`,
      {
        client: this.client,
        method,
        headers: { "authorization": this.authorization, "content-type": `application/${type}` },
        body: JSON.stringify(body),
      },
    );
    const answer = await reply.json();
    if (reply.ok) return answer;
    if (reply.status !== 404) throw new Error(`${method} ${path}: ${answer.message}`);
  }

  /** The Pods of one part, oldest first. */
  of(name) {
    return [...this.pods.values()].filter((pod) =>
      pod.metadata.labels.app === `peppermill-${name}`
    );
  }

  /** The folder that stands for a claim's volume. */
  claim(name) {
    return `${this.folder}/${name}.claim`;
  }

  /** Passes each connection to `port` on to the next ready Pod that a Service selects. */
  serve(name, port) {
    const listener = Deno.listen({ hostname: "127.0.0.1", port });
    this.#listeners.push(listener);
    let turn = 0;
    const pass = async (client) => {
      const { spec: { selector, ports } } = await this.api(`services/${name}`);
      const ready = [...this.pods.values()].filter((pod) =>
        pod.metadata.labels.app === selector.app && isRouted(pod)
      );
      const port = ready[turn++ % ready.length].ports[ports[0].targetPort];
      const pod = await Deno.connect({ hostname: "127.0.0.1", port });
      await Promise.all([
        client.readable.pipeTo(pod.writable),
        pod.readable.pipeTo(client.writable),
      ]);
    };
    const accept = async () => {
      for await (const client of listener) {
        pass(client).catch(() => client[Symbol.dispose]());
      }
    };
    this.#keep(accept());
  }

  /** What a kubelet does to a volume for `fsGroup`. */
  openToGroup(folder, group) {
    return sh(
      `chgrp -hR ${group} .; chmod -R ug+rwX .; find . -type d -exec chmod g+s {} +`,
      { cwd: folder },
    );
  }

  /** Each Pod's name, phase and output, to explain a failure. */
  get logs() {
    return Array.from(
      this.pods,
      ([name, { phase, output }]) => `${name}: ${phase}\n${output()}`,
    ).join("\n");
  }

  async [Symbol.asyncDispose]() {
    this.#stopped = true;
    for (const listener of this.#listeners) listener.close();
    await this.controllers.stop("SIGKILL");
    const outcomes = await Promise.allSettled(this.#work);
    this.client.close();
    await this.kubernetes[Symbol.asyncDispose]();
    for (const { reason } of outcomes) if (reason) throw reason;
  }

  /** A failure shows at once, and is thrown once the servers have been stopped. */
  #keep(work) {
    this.#work.push(work);
    work.catch(console.error);
  }

  async #watch() {
    for (; !this.#stopped; await sleep(250)) {
      for (const { metadata, status } of (await this.api("persistentvolumeclaims")).items) {
        if (status.phase === "Bound") continue;
        Deno.mkdirSync(this.claim(metadata.name));
        const path = `persistentvolumeclaims/${metadata.name}/status`;
        await this.api(path, "PATCH", { status: { phase: "Bound" } });
      }
      for (const { metadata, spec } of (await this.api("pods")).items) {
        const { name, deletionTimestamp } = metadata;
        if (!this.pods.has(name)) {
          const processes = [];
          const output = () => processes.map(({ stdout, stderr }) => stdout + stderr).join("");
          const folder = `${this.folder}/${name}`;
          const pod = { metadata, spec, folder, processes, output, ports: {}, files: {} };
          this.pods.set(name, pod);
          this.#keep(this.#run(pod));
        }
        if (deletionTimestamp) this.pods.get(name).deletedAt ??= Date.now();
      }
    }
  }

  async #run(pod) {
    const { metadata: { name }, spec: { initContainers = [], containers: [container] } } = pod;
    const isWanted = () => !pod.deletedAt && !this.#stopped;
    await this.api(`pods/${name}/binding`, "POST", { metadata: { name }, target: { name: "n" } });
    while (isWanted() && !await this.#layOut(pod)) await sleep(1000);
    let succeeded = true;
    for (const one of [...initContainers, container]) {
      succeeded &&= isWanted() && await this.#runContainer(pod, one, isWanted);
    }
    while (pod.spec.restartPolicy === "Always" && isWanted()) {
      await sleep(1000);
      if (isWanted() && await this.#layOut(pod)) await this.#runContainer(pod, container, isWanted);
    }
    pod.endedAt = Date.now();
    await this.#report(pod, succeeded ? "Succeeded" : "Failed", false);
    while (isWanted()) await sleep(250);
    await this.api(`pods/${name}`, "DELETE", { gracePeriodSeconds: 0 });
  }

  async #runContainer(pod, container, isWanted) {
    const { command, args = [], lifecycle, readinessProbe, livenessProbe } = container;
    // In a group of its own, so that what it started ends with it.
    const process = spawn(["setsid", "sh", this.#entrance(pod, container), ...command, ...args]);
    pod.processes.push(process);
    for (let round = 1; !process.ended && isWanted(); round++) {
      if (pod.spec.containers.includes(container) && !pod.ready) {
        const probes = [readinessProbe, livenessProbe].filter(Boolean);
        const answers = await Promise.all(probes.map((probe) => this.#probe(pod, probe)));
        await this.#report(pod, "Running", answers.every(Boolean));
      }
      await sleep(250);
      if (round % 8 === 0 && readinessProbe) await this.#layOut(pod);
    }
    const drained = Date.now() + 1000 * (lifecycle?.preStop.sleep.seconds ?? 0);
    while (!process.ended && !this.#stopped && Date.now() < drained) await sleep(100);
    const stopping = process.stop();
    while (!process.ended) await sleep(20);
    await sh(`kill -KILL -- -${process.pid} 2> /dev/null || true`);
    return (await stopping).success;
  }

  async #probe({ ports }, { httpGet: { scheme, port, path } }) {
    const url = `${scheme}://127.0.0.1:${ports[port]}${path}`;
    // A kubelet does not check the certificate either.
    return await sh(`curl -fsk -m 3 ${url}`).then(() => true, () => false);
  }

  async #report(pod, phase, ready) {
    if (pod.phase === phase && pod.ready === ready) return;
    Object.assign(pod, { phase, ready, wasReady: pod.wasReady || ready });
    const lastTransitionTime = new Date().toISOString();
    const conditions = [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime }];
    await this.api(`pods/${pod.metadata.name}/status`, "PATCH", { status: { phase, conditions } });
  }

  /** Writes the script that runs its arguments in a container, and gives its path. */
  #entrance({ folder, spec }, { name, volumeMounts }) {
    const { runAsUser, fsGroup } = spec.securityContext;
    const mounts = volumeMounts.toSorted((a, b) => a.mountPath.length - b.mountPath.length).map(
      (mount) => {
        const claim = spec.volumes.find((one) => one.name === mount.name).persistentVolumeClaim;
        return { ...mount, from: claim ? this.claim(claim.claimName) : `${folder}/${mount.name}` };
      },
    );
    const steps = [
      `umask 022; mkdir -p ${folder}/${name}.root; cd ${folder}/${name}.root`,
      "mkdir -p usr dev proc opt/bin var/lib/peppermill; touch opt/deno",
      "ln -sf usr/bin usr/lib usr/lib64 .",
      "for path in usr dev proc; do mount --rbind /$path $path; done",
      `mount --bind ${this.bin} opt/bin; mount --bind ${Deno.execPath()} opt/deno`,
      ...mounts.map(({ from, mountPath }) =>
        `mkdir -p .${mountPath}; mount --bind ${from} .${mountPath}`
      ),
      ...mounts.filter(({ readOnly }) => readOnly)
        .map(({ mountPath }) => `mount -o remount,bind,ro .${mountPath}`),
      `exec chroot --userspec=${runAsUser}:${runAsUser} --groups=${fsGroup} . ` +
      'env -i -C /var/lib/peppermill PATH=/opt/bin:/opt:/usr/bin DENO_DIR=/tmp/deno "$@"',
    ];
    const path = `${folder}/${name}.enter`;
    Deno.writeTextFileSync(path, `exec unshare --mount sh -ec ${quote(steps.join("\n"))} sh "$@"`);
    return path;
  }

  /** Brings a Pod's volumes up to date. It gives false while a Secret or one of its keys is missing. */
  async #layOut(pod) {
    const { fsGroup, fsGroupChangePolicy } = pod.spec.securityContext;
    for (const volume of pod.spec.volumes) {
      if (volume.persistentVolumeClaim) {
        const folder = this.claim(volume.persistentVolumeClaim.claimName);
        const matches = Deno.statSync(folder).gid === fsGroup;
        if (!matches || fsGroupChangePolicy !== "OnRootMismatch") {
          await this.openToGroup(folder, fsGroup);
        }
        continue;
      }
      const sources = volume.projected?.sources ?? [volume];
      const parts = await Promise.all(sources.map((source) => this.#filesOf(pod, source)));
      if (parts.includes(undefined)) return false;
      const files = Object.assign({}, ...parts);
      if (JSON.stringify(files) === JSON.stringify(pod.files[volume.name])) continue;
      const mode = (volume.projected ?? volume.secret ?? volume.configMap).defaultMode | 0o440;
      project(`${pod.folder}/${volume.name}`, files, pod.files[volume.name], mode, fsGroup);
      pod.files[volume.name] = files;
    }
    return true;
  }

  /** One source's files, with one character for each byte. */
  async #filesOf(pod, { secret, configMap, serviceAccountToken, downwardAPI }) {
    if (serviceAccountToken) {
      const { path, expirationSeconds } = serviceAccountToken;
      const account = `serviceaccounts/${pod.spec.serviceAccountName}/token`;
      pod.token ??= (await this.api(account, "POST", { spec: { expirationSeconds } })).status.token;
      return { [path]: pod.token };
    }
    if (downwardAPI) {
      const fieldOf = ({ fieldPath }) => fieldPath.split(".").reduce((at, name) => at[name], pod);
      return Object.fromEntries(downwardAPI.items.map((one) => [one.path, fieldOf(one.fieldRef)]));
    }
    const { name, secretName = name, items, optional } = secret ?? configMap;
    const found = await this.api(`${secret ? "secrets" : "configmaps"}/${secretName}`);
    if (!found) return optional ? {} : undefined;
    const { data = {} } = found;
    const wanted = items ?? Object.keys(data).map((key) => ({ key, path: key }));
    if (wanted.some(({ key }) => !(key in data))) return undefined;
    const contentOf = (key) => secret ? atob(data[key]) : this.#onLoopback(pod, data[key]);
    return Object.fromEntries(wanted.map(({ key, path }) => [path, contentOf(key)]));
  }

  /** A site's addresses become a port of this Pod's own, and the test's API server. */
  #onLoopback({ ports }, text) {
    return text.replace(/0\.0\.0\.0:(\d+)/g, (_, port) => `127.0.0.1:${ports[port] ??= freePort()}`)
      .replace("kubernetes.default.svc:443", this.kubernetes.servers[0].address);
  }
}

/** As a kubelet does it: root's files, behind links that all change in one step. */
function project(folder, files, before = {}, mode, group) {
  const version = `..${crypto.randomUUID()}`;
  Deno.mkdirSync(`${folder}/${version}`, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    const path = `${folder}/${version}/${name}`;
    Deno.writeFileSync(path, Uint8Array.fromBase64(btoa(content)), { mode });
    Deno.chownSync(path, 0, group);
  }
  Deno.symlinkSync(version, `${folder}/..new`);
  Deno.renameSync(`${folder}/..new`, `${folder}/..data`);
  for (const name of Object.keys({ ...before, ...files })) {
    if (!(name in files)) Deno.removeSync(`${folder}/${name}`);
    else if (!(name in before)) Deno.symlinkSync(`..data/${name}`, `${folder}/${name}`);
  }
}
