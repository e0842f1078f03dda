import assert from "node:assert/strict";
import { ROOT } from "../../../scripts/lib/task.ts";
import { findTool } from "../../../scripts/lib/tools.ts";
import { apiProxy, observe, withKubernetes, withSecret } from "../../kit/workers.ts";
import { equip, managerSite } from "../../kit/approvals.ts";
import { jsonLines, range, sleep } from "../../kit/process.ts";

const withCluster = withKubernetes();
const test = (name, fn, needs = []) => withCluster(name, fn, ["openssl", ...needs]);

const WORKER = "worker:shop/billing";

/** A home whose account is the issuer's, with the example's roles and a running manager. */
async function story(server, kubernetes, address = kubernetes.servers[0].address) {
  const cluster = {
    name: "test",
    servers: [address],
    account: "account",
    openGroups: ["addon.example"],
  };
  const site = { ...managerSite("worker"), kubernetes: cluster };
  const home = await equip(await withSecret(server, kubernetes, [address], site), "worker");
  const role = {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "Role",
    metadata: { name: "addon" },
    rules: [{ apiGroups: ["addon.example"], resources: ["things"], verbs: ["get"] }],
  };
  Deno.writeTextFileSync(home.path("addon.json"), JSON.stringify(role));
  await home.kubectl("create", "-f", home.path("addon.json"));
  await home.kubectl(
    "create",
    "rolebinding",
    "addon",
    "--role=addon",
    "--group=system:authenticated",
  );
  await home.sh(
    `sed 's/apps/${home.name}/g' ${ROOT}/deploy/kubernetes/example-worker/approved.yaml > approved.yaml; mv account deliverer`,
  );
  await kubernetes.kubectl("apply", "-f", home.path("approved.yaml"));
  await kubernetes.mountAccount("peppermill", "peppermill-worker-executor", home.path("account"));
  const manager = await home.manager();
  const account = `deliver.${home.name}.billing-token`;
  return Object.assign(home, {
    account,
    async commandFor(verb, options = "--deployment billing") {
      const planId = await home.approved(`${verb} shop ${WORKER} ${home.target} ${options}`.trim());
      return JSON.stringify(await home.ok(`request worker command shop ${planId}`));
    },
    /** The API server's own record of this story's calls. */
    audit: () =>
      jsonLines(
        Deno.readTextFileSync(`${kubernetes.folder}/audit-${kubernetes.servers[0].port}.log`),
      )
        .filter(({ user, objectRef }) =>
          user.username.endsWith(account) || objectRef?.name === account
        ),
    tokenRequests: () =>
      home.audit().filter(({ objectRef }) => objectRef.subresource === "token").length,
    async recover() {
      await home.sh("mv account issuer; mv deliverer account");
      await home.ok("deliver recover");
      await home.ok("deliver cleanup --older-than 0s");
      await home.sh("mv account deliverer; mv issuer account");
    },
    [Symbol.asyncDispose]: () => manager.stop(),
  });
}

test(
  "an approved delivery runs once, on one short token, and a second run asks for none",
  async (server, kubernetes) => {
    await using proxy = apiProxy(kubernetes);
    await using home = await story(server, kubernetes, proxy.address);
    const command = await home.commandFor("issue", "--deployment billing --scope read");
    proxy.once(
      "before",
      "POST serviceaccounts (stages)",
      (body) => void (proxy.asked = JSON.parse(body).spec.expirationSeconds),
    );
    const runs = await home.ok("execute", command);
    assert.equal(runs.status, "created");
    assert.equal(runs.state, "published");
    assert.equal(proxy.asked, 600);
    assert.equal(home.tokenRequests(), 1);
    assert.equal(
      (await home.ok("credential verify --scope read", await home.held())).subject,
      WORKER,
    );
    const count = (calls, kind) => calls.filter((call) => call.includes(kind)).length;
    const at = proxy.calls.findIndex((call) => call.includes("serviceaccounts"));
    assert.deepEqual({
      beforeToken: count(proxy.calls.slice(0, at), "accessreviews"),
      afterToken: count(proxy.calls.slice(at), "accessreviews"),
    }, { beforeToken: 9, afterToken: 28 + 1 });
    assert.equal(
      home.audit().filter(({ objectRef }) => /secrets|deployments/.test(objectRef.resource)).length,
      7,
    );

    proxy.calls.length = 0;
    await home.sh(`mkdir import; echo '${command}' > import/command.json`);
    assert.deepEqual(await home.ok("execute --command import/command.json"), {
      ...runs,
      status: "existing",
    });
    assert.deepEqual(proxy.calls, []);
    assert.equal(home.tokenRequests(), 1);
    const { planId } = JSON.parse(command);
    assert.equal((await home.ok(`request worker show shop ${planId}`)).consumedAs, runs.deliveryId);

    await using gate = await home.gate();
    await observe(gate, await home.held());
    const expiry = async () =>
      Date.parse((await home.ok("credential verify", await home.held())).expiresAt);
    const firstExpiry = await expiry();
    const rotation = await home.commandFor("rotate");
    const statuses = await Promise.all(
      range(3).map(async () => (await home.ok("execute", rotation)).status),
    );
    assert.deepEqual(statuses.sort(), [
      "created",
      "existing",
      "existing",
    ]);
    assert.equal((await home.lines("credential list --all")).length, 2);
    assert.ok(await expiry() > firstExpiry, "the rotation renews the lifetime");
  },
);

test(
  "nothing runs that is unapproved, altered or expired, or whose people have lost the permission",
  async (server, kubernetes) => {
    await using home = await story(server, kubernetes);
    const asked = await (await home.as("alice")).ok(
      `request worker issue shop ${WORKER} ${home.target}`,
    );
    await home.fails(`request worker command shop ${asked.plan.planId}`, 1, "wrong_state");
    await home.fails(
      "execute",
      1,
      "wrong_state",
      JSON.stringify({
        authority: "worker",
        projectId: "shop",
        planId: asked.plan.planId,
        digest: asked.digest,
      }),
    );
    const brief = await home.commandFor("issue", "--deployment billing --valid-for 3s");
    const command = await home.commandFor("issue");
    const altered = (changes) => JSON.stringify({ ...JSON.parse(command), ...changes });
    await home.fails("execute", 1, "proof_mismatch", altered({ digest: asked.digest }));
    await home.fails("execute", 1, "not_found", altered({ projectId: "other" }));
    await home.fails("execute", 2, "invalid_input", altered({ target: "elsewhere" }));
    for (const user of ["alice", "bob"]) {
      await home.ok(`setup binding revoke shop user:${user} worker-admin`);
      assert.match(await home.fails("execute", 1, "forbidden", command), new RegExp(user));
      await home.ok(`setup binding grant shop user:${user} worker-admin`);
    }
    await sleep(2000);
    assert.match(await home.fails("execute", 1, "wrong_state", brief), /expired/);
    assert.equal(home.tokenRequests(), 0);
    assert.equal(await home.held(), "");

    await home.ok("execute", command);
    await using gate = await home.gate();
    await observe(gate, await home.held());
    assert.match(
      await home.fails(
        "execute",
        3,
        "conflict",
        await home.commandFor("rotate", "--deployment billing --secret-key other"),
      ),
      /another target/,
    );
  },
);

test(
  "any surplus permission, or a lacking one, stops the executor before it has changed anything",
  async (server, kubernetes) => {
    await using proxy = apiProxy(kubernetes);
    await using home = await story(server, kubernetes, proxy.address);
    const command = await home.commandFor("issue");
    const [issuer, delivery] = [
      "peppermill:peppermill-worker-executor",
      `peppermill-stages:${home.account}`,
    ];
    const surpluses = [
      [issuer, "peppermill-stages", "--verb=list --resource=secrets", /issuer can list secrets/],
      [
        issuer,
        "peppermill-stages",
        "--verb=create --resource=serviceaccounts/token",
        /issuer can create serviceaccounts\/token/,
      ],
      [issuer, home.name, "--verb=list --resource=secrets", /issuer can list secrets/],
      [delivery, home.name, "--verb=create --resource=pods/exec", /can create pods\/exec/],
      [
        delivery,
        home.name,
        "--verb=get --resource=secrets --resource-name=one-more",
        /can get secrets one-more/,
      ],
    ];
    for (const [account, namespace, rule, message] of surpluses) {
      await kubernetes.kubectl("-n", namespace, "create", "role", "more", ...rule.split(" "));
      await kubernetes.kubectl(
        "-n",
        namespace,
        "create",
        "rolebinding",
        "more",
        "--role=more",
        `--serviceaccount=${account}`,
      );
      assert.match(await home.fails("execute", 4, "access_mismatch", command), message);
      await kubernetes.kubectl("-n", namespace, "delete", "role,rolebinding", "more");
    }
    assert.match(
      await home.fails("execute", 4, "access_mismatch", await home.commandFor("issue", "")),
      /can get deployments.apps billing/,
    );

    const withdraw = () =>
      kubernetes.kubectl(
        "-n",
        "peppermill-stages",
        "delete",
        "rolebinding",
        `issue.${home.name}.billing-token`,
      );
    proxy.once("after", "POST serviceaccounts (stages)", withdraw);
    for (const _ of ["during", "before"]) {
      assert.match(
        await home.fails("execute", 4, "access_mismatch", command),
        /issuer cannot create/,
      );
    }
    assert.equal(await home.held(), "");
    assert.deepEqual(await home.stages(), []);
    assert.equal(await home.sql("SELECT count(*) FROM worker_consumptions"), "0");
  },
);

test("killed at any step, a rerun finishes with one credential", async (server, kubernetes) => {
  await using proxy = apiProxy(kubernetes);
  await using home = await story(server, kubernetes, proxy.address);
  await using gate = await home.gate();
  await home.ok("execute", await home.commandFor("issue"));
  const wrapper = ["sh", "-c", 'echo $$ > pid; exec "$@"', "sh"];
  const kill = () => (Deno.kill(+home.read("pid"), "SIGKILL"), "drop");
  const calls = [
    "POST serviceaccounts (stages)",
    "POST secrets (stages)",
    "PUT secrets",
    "PUT deployments",
  ];
  // These sends to the database lie around its two commits.
  const atCommit = (
    nth,
  ) => [
    findTool("strace"),
    "-o",
    "trace",
    "-s9",
    "-e",
    "trace=sendto",
    "-e",
    `inject=sendto:signal=KILL:when=${nth}`,
  ];
  const faults = [
    ...calls.flatMap((call) =>
      ["before", "after"].map((hook) => () => (proxy.once(hook, call, kill), wrapper))
    ),
    ...range(8).map((i) => () => atCommit(26 + 2 * i)),
  ];
  let kills = 0;
  for (const [i, fault] of faults.entries()) {
    await observe(gate, await home.held());
    await home.sql(
      "INSERT INTO handover_steps SELECT handover_id, 'completed', 1 FROM handovers WHERE state = 'acknowledged'",
    );
    const command = await home.commandFor("rotate");
    if ((await home.run("execute", command, fault())).signal === "SIGKILL") kills++;
    const { credentialId, state } = await home.ok("execute", command);
    assert.equal(state, "published");
    assert.equal(
      (await home.ok("credential verify", await home.held())).credentialId,
      credentialId,
    );
    assert.equal(
      await home.sql(
        "SELECT count(*), (SELECT count(*) FROM worker_consumptions) FROM credentials",
      ),
      `${i + 2}|${i + 2}`,
    );
  }
  assert.equal(kills, faults.length);
  await home.recover();
  assert.equal((await home.stages()).length, 1);
}, ["strace"]);

test(
  "each of the two accounts makes all its calls on one connection",
  async (server, kubernetes) => {
    await using home = await story(server, kubernetes);
    const trace = [findTool("strace"), "-f", "-e", "trace=connect", "-o", home.path("trace")];
    assert.equal((await home.run("execute", await home.commandFor("issue"), trace)).code, 0);
    assert.equal(home.read("trace").split(`htons(${kubernetes.servers[0].port})`).length - 1, 2);
  },
  ["strace"],
);
