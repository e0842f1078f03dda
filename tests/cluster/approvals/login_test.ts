// Two people, a real OIDC provider, and the device flow.
import assert from "node:assert/strict";
import { startProvider } from "../../../scripts/lib/identity.ts";
import { readyCluster, withPostgres } from "../../kit/cluster.ts";
import { request } from "../../kit/home.ts";
import { certificates, equip, managerSite } from "../../kit/approvals.ts";
import { spawn } from "../../kit/process.ts";

const test = withPostgres();

test(
  "two people log in at oidc-provider and approve a plan, and no weaker or other login can",
  async (server) => {
    await using provider = await startProvider(await certificates());
    const { issuer, jwks } = provider;
    const settings = (name) =>
      managerSite(name, { login: { issuer, clientId: `peppermill-${name}` } }).managers;
    const site = { managers: { ...settings("worker"), ...settings("package") } };
    const home = await equip(await readyCluster(server, { site }), "worker");
    await home.sh("rm config/worker-manager-keyset.json");
    await home.ok("setup binding grant shop user:weak-carol worker-admin");
    const first =
      `setup keyset worker --issuer ${issuer} --audience peppermill-worker --amr mfa --allow-missing-typ`;
    home.setKeyset(JSON.parse((await home.run(first, jwks)).stdout));
    await using manager = await home.manager();

    using client = Deno.createHttpClient({ caCerts: [home.read("config/request/ca.pem")] });
    const assertions = [];
    async function logIn(name, kind = "worker") {
      await using login = spawn(home.argv(`request login ${kind}`), { cwd: home.dir });
      const [, url] = await login.waitFor(/Open (\S+)\nand confirm the code [A-Z-]+\./);
      await request(`${url}&name=${name}`, { client });
      await login.waitFor(/created/);
      assertions.push(home.read(`config/request/${kind}.assertion`));
    }

    const ask = "request worker issue shop worker:shop/billing --secret apps/token";
    assert.match(await home.fails(ask, 1, "unauthenticated"), /peppermill-request login/);
    await logIn("alice");
    const { plan: { planId }, digest } = await home.ok(ask);
    const approve = `request worker approve shop ${planId} --digest ${digest}`;
    await home.fails(approve, 1, "forbidden");

    await logIn("weak-carol");
    assert.doesNotMatch(await home.fails(approve, 1, "unauthenticated"), /amr/);
    await manager.waitFor(/refused for its acr or amr/);
    await logIn("bob", "package");
    assert.equal((await manager.call(assertions.at(-1), { operation: "pending" })).http, 401);

    await logIn("bob");
    const { state, plan, decider } = await home.ok(approve);
    assert.deepEqual({ state, requester: plan.requester, decider }, {
      state: "approved",
      requester: "user:alice",
      decider: "user:bob",
    });
    const kept = await home.dump() + manager.stdout + manager.stderr;
    for (const assertion of assertions) assert.ok(!kept.includes(assertion.split(".")[2]));
  },
  ["openssl"],
);
