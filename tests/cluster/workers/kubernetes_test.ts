import assert from "node:assert/strict";
import { ROOT } from "../../../scripts/lib/task.ts";
import { apiProxy, observe, withKubernetes, withSecret } from "../../kit/workers.ts";
import { jsonLines, range } from "../../kit/process.ts";

const test = withKubernetes();

const [GET, PUT] = ["GET secrets", "PUT secrets"];
const [STAGE, FIND, UNSTAGE] = ["POST", "GET", "DELETE"].map((method) =>
  `${method} secrets (stages)`
);
const ROTATE = "deliver rotate worker:billing --overlap 0s";

/** A home behind a proxy, whose Worker has its first token and has opened a session with it. */
async function delivered(server, kubernetes, options = "", more = []) {
  const proxy = apiProxy(kubernetes, more[0]);
  const home = await withSecret(server, kubernetes, [
    proxy.address,
    ...more.slice(1).map(({ address }) => address),
  ]);
  const gate = await home.gate();
  await home.ok(`deliver issue worker:billing ${home.target} ${options}`.trim());
  await observe(gate, await home.held());
  /** Finishes the open rotation, which must leave one valid token and no stage. */
  async function finish() {
    assert.ok(await observe(gate, await home.held()));
    assert.equal((await home.ok("deliver recover")).deliveries[0].state, "completed");
    const { credentialId } = await home.ok("credential verify", await home.held());
    const live = await home.lines("credential list --all --state active");
    assert.deepEqual(live.map((one) => one.credentialId), [credentialId]);
    assert.deepEqual(await home.stages(), []);
  }
  const dispose = () => Promise.all([gate.stop(), proxy[Symbol.asyncDispose]()]);
  return { home, gate, proxy, finish, [Symbol.asyncDispose]: dispose };
}

test(
  "a rotation makes the fewest calls, keeps what others put in the Secret, and restarts the Deployment",
  async (server, kubernetes) => {
    await using story = await delivered(server, kubernetes, "--deployment billing");
    const { home, proxy, finish } = story;
    const restart = ["GET deployments 200", "PUT deployments 200"];
    assert.deepEqual(proxy.calls.splice(0), [
      `${GET} 200`,
      restart[0],
      `${STAGE} 201`,
      `${PUT} 200`,
      ...restart,
      `${UNSTAGE} 200`,
    ]);
    const mistyped = `deliver issue worker:b ${home.target} --secret-key b --deployment biling`;
    assert.match(await home.fails(mistyped, 4, "target_unavailable"), /403.*biling/);
    await home.fails("deliver status worker:b", 1, "not_found");
    proxy.calls.length = 0;
    const theirs = {
      metadata: { labels: { team: "x" }, annotations: { note: "y" } },
      data: { other: "/wA=" },
    };
    await home.kubectl("patch", "secret", "billing-token", "-p", JSON.stringify(theirs));
    const before = await home.get("deployment", "billing");

    await home.ok(ROTATE);
    assert.deepEqual(proxy.calls.splice(0), [
      `${GET} 200`,
      `${STAGE} 201`,
      `${PUT} 200`,
      ...restart,
    ]);
    const { metadata, data } = await home.get("secret", "billing-token");
    assert.equal(metadata.labels.team, "x");
    assert.equal(metadata.annotations.note, "y");
    assert.equal(data.other, "/wA=");
    const after = await home.get("deployment", "billing");
    assert.deepEqual(Object.values(after.spec.template.metadata.annotations), ["2"]);
    assert.deepEqual(after.spec.template.spec, before.spec.template.spec);
    const [stage] = await home.stages();
    const tamper = [
      "patch",
      "secret",
      stage.metadata.name,
      "-n",
      "peppermill-stages",
      "-p",
      '{"data":{"token":"eA=="}}',
    ];
    await assert.rejects(home.kubectl(...tamper), /immutable/);

    await finish();
    assert.deepEqual(proxy.calls, [`${FIND} 200`, `${UNSTAGE} 200`]);
  },
);

test(
  "the shipped account can get, list, create, update and delete, and nothing else",
  async (server, kubernetes) => {
    const home = await withSecret(server, kubernetes, [kubernetes.servers[0].address]);
    const as = "--as=system:serviceaccount:peppermill:peppermill-deliver";
    async function rules(namespace) {
      const review = {
        apiVersion: "authorization.k8s.io/v1",
        kind: "SelfSubjectRulesReview",
        spec: { namespace },
      };
      Deno.writeTextFileSync(home.path("review"), JSON.stringify(review));
      const { status } = JSON.parse(
        await kubernetes.kubectl(
          as,
          "create",
          "--validate=false",
          "-o",
          "json",
          "-f",
          home.path("review"),
        ),
      );
      return status.resourceRules.filter(({ resources }) => !resources[0].startsWith("selfsubject"))
        .map(({ verbs, resources, resourceNames = [] }) =>
          `${verbs} ${resources} ${resourceNames}`.trim()
        ).sort();
    }
    assert.deepEqual(await rules("peppermill-stages"), ["get,list,create,delete secrets"]);
    assert.deepEqual(await rules(home.name), [
      "get,update deployments billing",
      "get,update secrets billing-token",
    ]);
    assert.deepEqual(await rules("default"), []);

    await home.kubectl("create", "secret", "generic", "other");
    assert.match(
      await home.fails(
        `deliver issue worker:a --secret ${home.name}/other`,
        4,
        "target_unavailable",
      ),
      /403.*cannot get/,
    );
    await home.kubectl("delete", "secret", "billing-token");
    assert.match(
      await home.fails(`deliver issue worker:a ${home.target}`, 4, "target_unavailable"),
      /create secret generic billing-token/,
    );
    await home.kubectl(
      "create",
      "secret",
      "generic",
      "billing-token",
      "--from-literal=token=theirs",
    );
    await home.fails(`deliver issue worker:a ${home.target}`, 3, "conflict");
    await home.ok(`deliver issue worker:a ${home.target} --secret-key a_-`);
    await home.sh(`cp ${ROOT}/LICENSE account/ca.crt`);
    assert.match((await home.report("deliver cleanup")).failed[0].message, /peer certificate/);
  },
);

test(
  "an update is conditional on its GET: a change in between survives, and a foreign token stops it",
  async (server, kubernetes) => {
    await using story = await delivered(server, kubernetes);
    const { home, proxy, finish, gate } = story;
    proxy.once("before", PUT, () => home.kubectl("label", "secret", "billing-token", "late=yes"));
    proxy.calls.length = 0;
    await home.ok(ROTATE);
    assert.deepEqual(proxy.calls.slice(2), [`${PUT} 409`, `${GET} 200`, `${PUT} 200`]);
    assert.equal((await home.get("secret", "billing-token")).metadata.labels.late, "yes");
    await finish();

    const old = await home.held();
    proxy.once(
      "before",
      PUT,
      () =>
        home.kubectl("patch", "secret", "billing-token", "-p", '{"stringData":{"token":"theirs"}}'),
    );
    assert.match(await home.fails(ROTATE, 3, "conflict"), /neither the old token nor the new one/);
    await home.ok(`deliver abort ${(await home.ok("deliver status worker:billing")).deliveryId}`);
    assert.equal(await home.held(), "theirs");
    assert.equal(await gate.status(old), 200);
    assert.deepEqual(await home.stages(), []);
  },
);

test(
  "of concurrent updates at one resourceVersion one wins, and the others replay",
  async (server, kubernetes) => {
    await using story = await delivered(server, kubernetes);
    const { home, proxy, finish } = story;
    proxy.before = (call) => call === PUT ? "drop" : undefined;
    await home.fails(ROTATE, 4, "target_unavailable");
    const { promise: allThere, resolve } = Promise.withResolvers();
    let arrived = 0;
    proxy.before = (call) => call === PUT && (++arrived === 4 ? resolve() : allThere);
    proxy.calls.length = 0;
    const runs = await Promise.all(range(4).map(() => home.run("deliver recover --json")));
    assert.deepEqual(
      runs.map(({ stdout }) => jsonLines(stdout)[0].deliveries[0].state),
      range(4).fill("published"),
    );
    assert.deepEqual(
      proxy.calls.filter((call) => call.startsWith(PUT)).sort(),
      [200, 409, 409, 409].map((status) => `${PUT} ${status}`),
    );
    await finish();
  },
);

test(
  "an update that is held up on the wire cannot undo an abort, which restarts the Deployment again",
  async (server, kubernetes) => {
    await using story = await delivered(server, kubernetes, "--deployment billing");
    const { home, proxy, gate } = story;
    const old = await home.held();
    const abort = async () =>
      home.ok(`deliver abort ${(await home.ok("deliver status worker:billing")).deliveryId}`);
    const revisions = async () =>
      Object.values((await home.get("deployment", "billing")).spec.template.metadata.annotations);
    proxy.once("before", PUT, abort);
    assert.match(await home.fails(ROTATE, 3, "conflict"), /later generation/);
    assert.equal(await home.held(), old);
    assert.equal(await gate.status(old), 200);
    assert.deepEqual(await revisions(), [
      "1",
    ]);

    await home.ok(ROTATE);
    await abort();
    assert.equal(await home.held(), old);
    assert.equal(await gate.status(old), 200);
    assert.deepEqual(await revisions(), ["3.5"]);
    assert.deepEqual(await home.stages(), []);
  },
);

test(
  "a Deployment is restarted even if one replica is observed before a failed delivery got that far",
  async (server, kubernetes) => {
    await using story = await delivered(server, kubernetes, "--deployment billing");
    const { home, proxy, finish } = story;
    proxy.before = (call) => call === "PUT deployments" ? "drop" : undefined;
    await home.fails(ROTATE, 4, "target_unavailable");
    proxy.before = () => {};
    await finish();
    assert.deepEqual(
      Object.values((await home.get("deployment", "billing")).spec.template.metadata.annotations),
      ["2"],
    );
  },
);

test(
  "a stage is deleted only at the UID and resourceVersion that were read",
  async (server, kubernetes) => {
    await using story = await delivered(server, kubernetes);
    const { home, proxy, gate, finish } = story;
    await home.ok(ROTATE);
    await observe(gate, await home.held());
    const [{ metadata: { name }, ...stage }] = await home.stages();
    const inStages = (...args) => kubernetes.kubectl("-n", "peppermill-stages", ...args);
    async function remake() {
      const { metadata: { labels } } = (await home.stages())[0];
      Deno.writeTextFileSync(
        home.path("stage"),
        JSON.stringify({ ...stage, metadata: { name, labels } }),
      );
      await inStages("replace", "--force", "-f", home.path("stage"));
    }
    for (const change of [() => inStages("label", "secret", name, "touched=yes"), remake]) {
      proxy.once("before", UNSTAGE, (body) => {
        assert.deepEqual(Object.keys(JSON.parse(body).preconditions).sort(), [
          "resourceVersion",
          "uid",
        ]);
        return change();
      });
      const { failed } = await home.report("deliver recover");
      assert.equal(failed[0].code, "conflict");
      assert.equal(proxy.calls.at(-2), `${UNSTAGE} 409`);
      assert.equal((await home.stages()).length, 1);
    }
    await home.ok("deliver recover");
    await home.ok(ROTATE);
    await finish();
  },
);

test(
  "a reply that is lost on the wire is made up for by an exact replay, at each call",
  async (server, kubernetes) => {
    await using story = await delivered(server, kubernetes, "--deployment billing");
    const { home, proxy, finish } = story;
    const replays = {
      [STAGE]: [201, 409],
      [PUT]: [200, 409],
      "PUT deployments": [200, 409],
      [UNSTAGE]: [200, 404],
    };
    for (const [call, statuses] of Object.entries(replays)) {
      proxy.calls.length = 0;
      proxy.once("after", call, () => "drop");
      await home.ok(ROTATE);
      await finish();
      assert.deepEqual(
        proxy.calls.filter((one) => one.slice(0, -4) === call),
        statuses.map((status) => `${call} ${status}`),
      );
    }
  },
);

test(
  "a delivery goes on when one of two API servers is killed in the middle of it",
  async (server, kubernetes) => {
    const doomed = await kubernetes.addServer();
    await using story = await delivered(server, kubernetes, "", [doomed, kubernetes.servers[0]]);
    const { home, proxy, finish } = story;
    proxy.once("after", PUT, () => doomed.stop("SIGKILL").then(() => "drop"));
    assert.equal((await home.ok(ROTATE)).state, "published");
    assert.ok(doomed.ended);
    await finish();
  },
);

test(
  "orphans in Kubernetes go after their tombstones, and over 128 fail closed",
  async (server, kubernetes) => {
    await using story = await delivered(server, kubernetes);
    const { home, proxy } = story;
    proxy.after = (call) => call === STAGE ? "drop" : undefined;
    await home.fails(ROTATE, 4, "target_unavailable");
    const [{ metadata, ...orphan }] = await home.stages();
    assert.deepEqual((await home.ok("deliver cleanup")).stages, []);

    const items = range(128).map((i) => `${i}`.padStart(16, "0")).map((id) => ({
      ...orphan,
      metadata: {
        name: `stage-${new TextEncoder().encode(id).toHex()}`,
        labels: { "peppermill/stage": id },
      },
    }));
    // These have the label and are no stages. They are listed first, and must not hide the others.
    const strangers = range(3).map((i) => ({
      ...orphan,
      metadata: { name: `other-${i}`, labels: { "peppermill/stage": "other" } },
    }));
    Deno.writeTextFileSync(
      home.path("list"),
      JSON.stringify({ apiVersion: "v1", kind: "List", items: [...strangers, ...items] }),
    );
    await kubernetes.kubectl("create", "-n", "peppermill-stages", "-f", home.path("list"));
    await home.fails("deliver cleanup", 4, "inventory_full");
    await home.ok(`deliver cleanup --stage ${metadata.labels["peppermill/stage"]}`);
    for (const _ of range(2)) await home.ok("deliver cleanup");
    assert.equal((await home.stages()).length, strangers.length);
    assert.equal(await home.sql("SELECT count(*) FROM discarded_stages"), "129");
  },
);
