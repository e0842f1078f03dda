import assert from "node:assert/strict";
import { CHART, kustomizeBases, render } from "../../scripts/lib/chart.ts";
import { ROOT } from "../../scripts/lib/task.ts";
import { KUBERNETES } from "../../scripts/lib/tools.ts";
import { ROLE_NAMES } from "../../src/cluster/postgres/roles.ts";
import { VERSION } from "../../src/platform/version.ts";
import { certificates, equip, keysetOf, managerSite } from "../kit/approvals.ts";
import { emptyCluster, readyCluster, startPostgres } from "../kit/cluster.ts";
import { Kubelet } from "../kit/kubelet.ts";
import { publisher } from "../kit/packages.ts";
import { freePort, scratch, sh, sleep, testWith, until } from "../kit/process.ts";

const TOOLS = [...KUBERNETES, "kube-controller-manager", "helm", "postgres", "jq", "openssl"];
const NEEDS = [...TOOLS, "root", "mounts"];
const GUIDE = Deno.readTextFileSync(`${ROOT}/docs/install-kubernetes.md`);

const IMAGE = "registry.example.com/peppermill";

const lastLine = (text) => text.trim().split("\n").at(-1);

/** The `sh` blocks under one heading of the guide. */
function blocks(heading) {
  const section = GUIDE.split(/^## /m).find((text) => text.startsWith(`${heading}\n`));
  return Array.from(section.matchAll(/^```sh\n(.*?)^```/gms), ([, block]) => block);
}

/** A shell in `home`, as in an unpacked archive, with the guide's functions and the gates' Service. */
function operate(home, kubelet) {
  const port = freePort();
  kubelet.serve("peppermill-cluster-gate", port);
  Deno.symlinkSync(`${ROOT}/deploy`, home.path("deploy"));
  const functions = GUIDE.match(/^\w+\(\) \{.*\}$/gm).join("\n");
  return {
    run: (script, env) =>
      sh(`${functions}\n${[script].flat().join("").replaceAll("1:7480", `1:${port}`)}`, {
        cwd: home.dir,
        env: { ...kubelet.env, ...env },
      }).catch((error) => Promise.reject(new Error(`${error.message}\n${kubelet.logs}`))),
    /** Each request has a connection of its own, so that the Service chooses a gate for it. */
    async statusOf(token) {
      const headers = { authorization: `Bearer ${token}`, connection: "close" };
      return await fetch(`http://127.0.0.1:${port}/auth`, { headers })
        .then(async (reply) => (await reply.bytes(), reply.status), ({ message }) => message);
    },
  };
}

/** Gives a home the files of both managers and of the package executor. */
async function equipAll(home) {
  await publisher(await equip(home, "worker"), []);
  const keyset = JSON.stringify(keysetOf("package"));
  Deno.writeTextFileSync(home.path("config/package-manager-keyset.json"), keyset);
  await home.sh("for kind in crt key; do cp config/{worker,package}-manager.$kind; done");
}

/** Restarts the database with a certificate, whose private CA goes to `ca.pem` in the home. */
async function startTls(server, home) {
  const cwd = await certificates();
  const owner = Deno.statSync(server.folder).uid;
  await sh(`install -m 600 -o ${owner} server.* ${server.folder}/data; cp ca.pem ${home.dir}`, {
    cwd,
  });
  await server.server.stop("SIGINT");
  await server.start(["ssl=on"]);
}

/** Waits for a part's Pod with this number to end, which it must do well. */
async function succeeds(kubelet, name, count = 1) {
  const pod = await until(() => kubelet.of(name)[count - 1]);
  await until(() => pod.endedAt);
  assert.equal(pod.phase, "Succeeded", pod.output());
  return pod;
}

const ROLES = {
  "setup": "owner",
  "cluster-gate": "runtime",
  "cluster-gc": "key-gc",
  "deliver": "admin",
};

function assertOwnSecrets(kubelet) {
  for (const { metadata: { name, labels: { app } }, spec, files } of kubelet.pods.values()) {
    const part = app.replace("peppermill-", "");
    const urls = Object.values(files).flatMap(Object.keys).filter((file) => file.endsWith(".url"));
    assert.deepEqual(urls, [`${ROLES[part] ?? part}.url`], name);
    assert.equal(spec.serviceAccountName, app, name);
    assert.equal(spec.automountServiceAccountToken, false, name);
  }
}

testWith(NEEDS, "the chart takes a database URL to a verified token, and beyond", async (t) => {
  await using server = await startPostgres();
  const site = managerSite("worker");
  const place = (name) => `${server.address}/${name}?sslmode=require`;
  const home = await emptyCluster(server, { site, place });
  await startTls(server, home);
  await using kubelet = await Kubelet.start();

  const { run, statusOf } = operate(home, kubelet);
  const issue = async (subject) =>
    JSON.parse(
      await run(`ceremony peppermill-admin credential issue --subject ${subject} --json`),
    );
  const filesIn = async (secret) =>
    Object.keys((await kubelet.api(`secrets/peppermill-${secret}`)).data).sort();
  const peppers = (...keyIds) => keyIds.map((keyId) => `${keyId}.pepper`).sort();
  // Each step needs those before it.
  const step = async (name, work) => assert.ok(await t.step(name, work));
  let alice, firstKey, secondKey;

  await step("install", async () => {
    await run("kubectl apply -k deploy/kubernetes/namespace; cp config/owner.url .");
    const [install] = blocks("Install");
    assert.equal(install.replaceAll("\\\n", "").trim().split("\n").length, 4);
    const withCa = 'helm() { command helm "$@" --set-file database.ca=ca.pem; }\n';
    alice = lastLine(await run([withCa, install, 'echo; echo "$TOKEN"'], { IMAGE: `${IMAGE}:1` }));
    assert.equal(await statusOf(alice), 200);
    firstKey = await home.sql("SELECT key_id FROM keys");
    await assert.rejects(run("kubectl -n peppermill run open --image=x"), /restricted/);
  });

  await step("a Worker gets a token on the first pepper", async () => {
    await equipAll(home);
    await run(blocks("Add parts"));
    await run(`kubectl create namespace apps
      kubectl apply -n apps -f deploy/kubernetes/example-worker/billing.yaml
      kubectl apply -f deploy/kubernetes/example-worker/approved.yaml
      ceremony peppermill-deliver issue worker:shop/a --secret apps/billing-token --deployment billing`);
  });

  await step("ceremonies, and a rotation on volumes that were opened to the group", async () => {
    const mallory = await issue("user:mallory");
    await run(blocks("Ceremonies"));
    assert.equal(await statusOf(mallory.token), 401);
    for (const claim of ["home", "backup"]) {
      await kubelet.openToGroup(kubelet.claim(`peppermill-${claim}`), 65532);
    }
    secondKey = lastLine(await run([...blocks("Rotate the pepper"), 'echo "$KEY"']));
    const bob = await issue("user:bob");
    assert.equal(bob.keyId, secondKey);
    for (const { token } of [bob, bob, { token: alice }]) {
      assert.equal(await statusOf(token), 200);
    }
    assert.deepEqual(await filesIn("keyring"), peppers(firstKey, secondKey));
    const journal = await run("ceremony sh -c 'cat /var/lib/peppermill-backup/backup/endings/*'");
    assert.ok(journal.includes(mallory.credentialId));
  });

  await step("the timers complete a rollover that is due, and check the status", async () => {
    const { credentialId, token } = await issue("user:carol");
    await run(`ceremony sh -ec 'peppermill-admin rollover start ${credentialId} --overlap 0s
      for file in /var/lib/peppermill/outbox/*.token; do
        peppermill-admin rollover ack "$(basename "$file" .token)" < "$file"; done'`);
    const runTimer = async (name) => {
      const count = kubelet.of("admin").length + 1;
      await run(`create job ${name} --from=cronjob/peppermill-${name}`);
      return (await succeeds(kubelet, "admin", count)).output();
    };
    assert.equal(await statusOf(token), 200);
    await runTimer("rollover");
    assert.equal(await statusOf(token), 401);
    assert.match(await runTimer("status"), /^Status: ok/m);
  });

  await step(
    "the executor, with the active pepper alone, takes a Worker off the retired one",
    async () => {
      const held = () =>
        run("kubectl -n apps get secret billing-token -o jsonpath={.data.token} | base64 -d");
      const old = await held();
      await run('curl -f -X POST -H "X-API-Key: $TOKEN" http://127.0.0.1:7480/session', {
        TOKEN: old,
      });
      await run("create job recover --from=cronjob/peppermill-deliver-recover");
      assert.doesNotMatch((await succeeds(kubelet, "deliver", 2)).output(), /warning/);

      kubelet.serve("peppermill-worker-manager", +site.managers.worker.listen.split(":")[1]);
      const planId = await home.approved(
        "rotate shop worker:shop/a --secret apps/billing-token --deployment billing",
      );
      await home.sh(`peppermill-request worker command shop ${planId} > command.json`);
      await run(blocks("Run an executor"));
      const { files } = await succeeds(kubelet, "worker-executor");
      assert.deepEqual(Object.keys(files.keyring), peppers(secondKey));
      const fresh = await held();
      assert.notEqual(fresh, old);
      assert.equal(await statusOf(fresh), 200);
      await succeeds(kubelet, "package-executor");
    },
  );

  await step(
    "the other CronJobs, one of them after its password was lost and made anew",
    async () => {
      Deno.removeSync(`${kubelet.claim("peppermill-connections")}/config/output-gc.url`);
      await kubelet.api("secrets/peppermill-output-gc-database", "PATCH", { data: null });
      await assert.rejects(
        run("ceremony peppermill-kubernetes connections"),
        /exited with 4:\nerror: .* connection file of: output-gc\./,
      );
      await run("ceremony peppermill-setup password output-gc");
      await run(`for name in deliver-cleanup cluster-gc output-gc; do
      create job $name --from=cronjob/peppermill-$name; done`);
      await succeeds(kubelet, "deliver", 3);
      await succeeds(kubelet, "cluster-gc");
      await succeeds(kubelet, "output-gc");
    },
  );

  await step(
    "a pepper leaves the gates when it is destroyed, and not when its file is lost",
    async () => {
      const { keyId } = JSON.parse(await run("ceremony peppermill-admin key stage --json"));
      assert.deepEqual(await filesIn("keyring"), peppers(firstKey, secondKey, keyId));
      Deno.removeSync(`${kubelet.claim("peppermill-home")}/keyring/${firstKey}.pepper`);
      await run(`ceremony peppermill-cluster-gc discard ${keyId}`);
      assert.deepEqual(await filesIn("keyring"), peppers(firstKey, secondKey));
    },
  );

  await step("an upgrade drops no request, and sets up only after the old gates", async () => {
    const old = kubelet.of("cluster-gate").filter(({ deletedAt }) => !deletedAt);
    const statuses = [];
    let upgrading = true;
    const load = (async () => {
      for (; upgrading; await sleep(100)) statuses.push(await statusOf(alice));
    })();
    await run(blocks("Upgrade"), { IMAGE: `${IMAGE}:2` })
      .finally(() => (upgrading = false, load));
    assert.deepEqual(new Set(statuses), new Set([200]));
    const setUp = kubelet.of("setup").at(-1);
    assert.match(setUp.output(), /Waiting for the older gates/);
    assert.deepEqual(old.map(({ endedAt }) => endedAt < setUp.endedAt), [true, true]);
  });

  await step("the accounts can do no more than fill their own Secrets", async () => {
    const can = (account, action) =>
      run(`kubectl -n peppermill auth can-i ${action} \
        --as=system:serviceaccount:peppermill:peppermill-${account} || true`);
    const answers = await Promise.all([
      can("admin", "update secret/peppermill-keyring"),
      can("admin", "get secret/peppermill-runtime-database"),
      can("setup", "get secret/peppermill-keyring"),
      can("setup", "create secrets"),
    ]);
    assert.deepEqual(answers.map((text) => text.trim()), ["yes", "no", "no", "no"]);
    const shown = await run("kubectl -n peppermill get configmaps,podtemplates,pods -o json");
    assert.ok(!shown.includes(new URL(home.read("owner.url")).password));
  });

  await step(
    "after an uninstall, a release with an existing Secret verifies the same token",
    async () => {
      await run(`helm uninstall peppermill -n peppermill
      create secret generic mine --from-file uri=owner.url`);
      const { items } = await kubelet.api("persistentvolumeclaims");
      assert.deepEqual(
        items.map(({ metadata }) => metadata.deletionTimestamp),
        Array(3).fill(undefined),
      );
      assert.deepEqual(await filesIn("keyring"), peppers(firstKey, secondKey));
      await run(
        `helm install peppermill deploy/helm/peppermill -n peppermill --wait --wait-for-jobs \
      --set image=${IMAGE}:2,gate.replicas=1 --set-file database.ca=ca.pem \
      --set database.existingSecret=mine,database.existingSecretKey=uri`,
      );
      assert.equal(await statusOf(alice), 200);
    },
  );

  assertOwnSecrets(kubelet);
});

testWith(NEEDS, "the example is accepted at the restricted level, and verifies", async () => {
  await using server = await startPostgres();
  const home = await readyCluster(server);
  await using kubelet = await Kubelet.start();

  const { run, statusOf } = operate(home, kubelet);
  await run(
    [
      `sed s/db.example.com:5432/${server.address}/ deploy/sites/kubernetes.json > site.json\n`,
      `PATH=${home.bin}:$PATH\n`,
      ...blocks("With Kustomize"),
      'for job in {worker,package}-executor; do kubectl create -k "$OVERLAY/$job"; done\n',
      "create job recover --from=cronjob/peppermill-deliver-recover\n",
      "kubectl -n peppermill rollout status deployment/peppermill-cluster-gate --timeout=1m",
    ],
    { OVERLAY: `${ROOT}/deploy/kubernetes/example` },
  );
  assert.equal(await statusOf((await home.issue()).token), 200);
  await succeeds(kubelet, "deliver");
  const executor = await until(() =>
    kubelet.of("worker-executor").find(({ files }) => files.keyring)
  );
  assert.deepEqual(Object.keys(executor.files.keyring), [`${home.firstKey}.pepper`]);

  const { items } = JSON.parse(await run("kubectl -n peppermill get jobs,netpol,deploy -o json"));
  const specsOf = (wanted) =>
    items.filter(({ kind, metadata }) => wanted.test(`${kind} ${metadata.name}`)).map(({ spec }) =>
      spec
    );
  assert.deepEqual(specsOf(/^Job.*-executor/).map(({ backoffLimit }) => backoffLimit), [0, 0]);
  const [{ egress }] = specsOf(/^NetworkPolicy peppermill-worker-executor/);
  assert.deepEqual(egress.flatMap(({ ports }) => ports.map(({ port }) => port)), [53, 53]);
  const apart = specsOf(/^Deployment.*-manager/).map(({ replicas, template: { spec } }) => [
    replicas,
    spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].labelSelector
      .matchLabels.app,
  ]);
  assert.deepEqual(apart, [[2, "peppermill-package-manager"], [2, "peppermill-worker-manager"]]);
});

testWith(
  ["helm"],
  "the Kustomize bases are up to date: `deno task docs` rewrites them",
  async () => {
    const bases = await kustomizeBases();
    const marked = await sh(`grep -rl '^# Made by' ${ROOT}/deploy/kubernetes`);
    assert.deepEqual(marked.trim().split("\n").sort(), [...bases.keys()].sort());
    for (const [path, text] of bases) assert.equal(Deno.readTextFileSync(path), text, path);
    assert.ok(Deno.readTextFileSync(`${CHART}/Chart.yaml`).includes(`appVersion: ${VERSION}\n`));
  },
);

testWith(
  ["helm"],
  "the chart takes only the hosts from a URL, and quotes none that it refuses",
  async () => {
    function renderWith(url, ...args) {
      const path = `${scratch()}/url`;
      Deno.writeTextFileSync(path, `${url}\n`);
      return render(`--set-file=database.url=${path}`, ...args);
    }
    const rendered = await renderWith(
      "postgres://o:hunter@2@a.example.com,[::1]:6/db?sslmode=require",
    );
    assert.match(rendered, /"hosts": \[\s+"a.example.com:5432",\s+"\[::1\]:6"\s+\]/);
    assert.doesNotMatch(rendered, /hunter/);
    for (const role of ROLE_NAMES) {
      assert.ok(
        rendered.includes(`name: peppermill-${role}-database`),
        role,
      );
    }

    const refused = {
      "a slash in the password": "postgres://o:a@hunter/2@db.example.com/db",
      "no database": "postgres://o:hunter2@db.example.com",
      "a port that the hosts do not show": "postgres://o:hunter2@db.example.com/db?port=6",
    };
    for (const [fault, url] of Object.entries(refused)) {
      await assert.rejects(
        renderWith(url),
        ({ message }) => /URL is not/.test(message) && !/hunter/.test(message),
        fault,
      );
    }
    await assert.rejects(render(), /Give one of database.url and/);
    await assert.rejects(render("--set=database.existingSecret=mine"), /set site.postgres.hosts/);
    await assert.rejects(render("--set=delivery.enabled=true"), /delivery.* not allowed/);
  },
);
