// Cluster homes that deliver to Workers.
import assert from "node:assert/strict";
import { Kubernetes } from "../../scripts/lib/kubernetes.ts";
import { ROOT } from "../../scripts/lib/task.ts";
import { findTool, KUBERNETES } from "../../scripts/lib/tools.ts";
import { readyCluster, withPostgres } from "./cluster.ts";
import { scratch } from "./process.ts";
import { faultyProxy } from "./proxy.ts";

export const FILE = "workers/a/token";

/** A cluster in which worker:a has its first token in FILE, and has not used it yet. */
export async function withWorker(server, options = "") {
  const home = await readyCluster(server);
  await home.sh("mkdir -p workers/a");
  home.first = await home.ok(
    `deliver issue worker:a --scope read --file ${FILE} ${options}`.trim(),
  );
  return home;
}

/** Opens a session, which must succeed, and says whether it was the observation. */
export async function observe(gate, token) {
  const { status, body } = await openSession(gate, token);
  assert.equal(status, 201);
  return JSON.parse(body).observed;
}

export const openSession = (gate, token) =>
  gate.get("/session", { method: "POST", headers: { authorization: `Bearer ${token}` } });

export const stagesOf = (home) => home.list("stages").filter((name) => /stage|incoming/.test(name));

/** Words that make strace strike at a system call on this path. */
export const striking = (call, fault, path) => [
  ...[findTool("strace"), "-o", "/dev/null", "-P", path],
  ...["-e", `inject=${call}:${fault}`],
];

/** As `withPostgres`, with one API server too, which has the shipped roles. */
export function withKubernetes() {
  const test = withPostgres();
  let started;
  async function start() {
    const kubernetes = await Kubernetes.create(scratch());
    await kubernetes.applyShipped();
    return kubernetes;
  }
  Deno.test.afterAll(async () => await (await started)?.[Symbol.asyncDispose]());
  return (name, fn, needs = []) =>
    test(name, async (server) => fn(server, await (started ??= start())), [
      ...KUBERNETES,
      ...needs,
    ]);
}

/**
 * Stands in front of an API server, with its certificate. `proxy.calls` lists what passed.
 * `proxy.before` and `proxy.after` run around each call, and may answer "drop" to cut the wire.
 */
export function apiProxy(kubernetes, upstream = kubernetes.servers[0]) {
  const [cert, key] = ["crt", "key"].map((kind) =>
    Deno.readTextFileSync(`${kubernetes.folder}/apiserver.${kind}`)
  );
  const client = Deno.createHttpClient({ caCerts: [cert] });
  const listen = {
    hostname: "127.0.0.1",
    port: 0,
    cert,
    key,
    onListen() {},
    onError: () => drop(),
  };
  const server = Deno.serve(listen, async (request) => {
    const { pathname, search } = new URL(request.url);
    const { method, headers } = request;
    const body = await request.text() || undefined;
    const call =
      `${method} ${/\/(\w+s)(\/|$)/.exec(pathname.replace(/.*namespaces\/[^/]+|.*\.io/, ""))[1]}` +
      (pathname.includes("-stages/") ? " (stages)" : "");
    if (await proxy.before(call, body) === "drop") return drop();
    const reply = await fetch(`https://${upstream.address}${pathname}${search}`, {
      client,
      method,
      headers,
      body,
    });
    const text = await reply.text();
    proxy.calls.push(`${call} ${reply.status}`);
    if (await proxy.after(call) === "drop") return drop();
    return new Response(text, {
      status: reply.status,
      headers: { "content-type": "application/json" },
    });
  });
  const wire = faultyProxy(server.addr.port);
  const drop = () => (wire.cutAll(), new Response());
  const proxy = {
    address: wire.address,
    calls: [],
    before() {},
    after() {},
    /** Runs `action` at the next such call, once. */
    once(hook, wanted, action) {
      proxy[hook] = (call, body) => {
        if (call !== wanted) return;
        proxy[hook] = () => {};
        return action(body);
      };
    },
    async [Symbol.asyncDispose]() {
      wire[Symbol.dispose]();
      await server.shutdown();
      client.close();
    },
  };
  return proxy;
}

/** A cluster home with the shipped account, and a namespace of its own with the example Worker. */
export async function withSecret(server, kubernetes, servers, more) {
  const site = { kubernetes: { name: "test", servers, account: "account" }, ...more };
  const home = await readyCluster(server, { site });
  const kubectl = (...args) => kubernetes.kubectl("-n", home.name, ...args);
  await kubectl("create", "namespace", home.name);
  await kubectl("apply", "-f", `${ROOT}/deploy/kubernetes/example-worker/billing.yaml`);
  await kubernetes.kubectl("delete", "secrets", "--all", "-n", "peppermill-stages", "--wait=false");
  await kubernetes.mountAccount("peppermill", "peppermill-deliver", home.path("account"));
  const get = async (...args) => JSON.parse(await kubectl("get", "-o", "json", ...args));
  return Object.assign(home, {
    kubectl,
    get,
    target: `--secret ${home.name}/billing-token`,
    held: async () => atob((await get("secret", "billing-token")).data?.token ?? ""),
    stages: async () => (await get("secrets", "-n", "peppermill-stages")).items,
  });
}
