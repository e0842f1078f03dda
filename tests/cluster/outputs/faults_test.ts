import assert from "node:assert/strict";
import { findTool } from "../../../scripts/lib/tools.ts";
import { startVault } from "../../../scripts/lib/vault.ts";
import { withPostgres } from "../../kit/cluster.ts";
import { withOutputs } from "../../kit/outputs.ts";
import { range, scratch } from "../../kit/process.ts";
import { faultyProxy } from "../../kit/proxy.ts";

const test = withPostgres(["fsync=off"]);

/** Puts a rotation and then a destruction through one fault each. True if either was struck. */
async function round(home, run) {
  const old = await home.sql("SELECT key_id FROM output_keys WHERE state = 'active'");
  let struck = false;
  for (const line of [`retire rotate --mutation r${old}`, `retire key ${old}`]) {
    const { code, stderr } = await run(line);
    assert.doesNotMatch(stderr, /Please report/);
    struck ||= code !== 0;
    assert.equal(await home.text("live"), "live");
    await home.ok(line);
  }
  const states =
    "SELECT string_agg(state, ' ' ORDER BY state) FROM output_keys WHERE state <> 'retired'";
  assert.equal(await home.sql(states), "active inactive");
  await assert.rejects(home.material.wrap(old, new Uint8Array(32), new Uint8Array(1)));
  return struck;
}

async function withLiveOutput(...args) {
  const home = await withOutputs(...args);
  await home.rotate();
  await home.seal("live");
  await home.rotate();
  return home;
}

test(
  "killed at every step, a rotation and a destruction converge, and no live output loses its key",
  async (server) => {
    await using home = await withLiveOutput(server);
    const counts = {};
    // The first sends only log in and prove readiness.
    for (const [call, from] of [["sendto", 6], ["fsync", 1], ["/^link", 1], ["/^unlink", 1]]) {
      const killAt = (nth) => (line) =>
        home.run(line, undefined, [
          findTool("strace"),
          "-o",
          "trace",
          "-e",
          `trace=${call}`,
          "-e",
          `inject=${call}:signal=KILL:when=${nth}`,
        ]);
      for (counts[call] = 0; await round(home, killAt(from + counts[call]));) counts[call]++;
    }
    console.log(counts);
    assert.ok(counts.sendto > 15 && Object.values(counts).every(Boolean));
    assert.equal(home.list("output-keys").length, 2);
  },
  ["strace"],
);

test(
  "with Vault's reply dropped at every step it converges, and a Vault that is away, denying or sealed is never absence",
  async (server) => {
    await using vault = await startVault(scratch());
    using proxy = faultyProxy(+vault.address.split(":")[1]);
    await using home = await withLiveOutput(server, vault, { address: proxy.address });
    let points = 0;
    async function dropReply(line) {
      let sent = 0;
      proxy.sabotage = () => sent++ === points ? "reply" : undefined;
      return await home.run(line).finally(() => proxy.sabotage = () => {});
    }
    while (await round(home, dropReply)) points++;
    assert.ok(points >= 6);

    // The destruction is prepared, so an absence would complete it.
    const key = await home.sql("SELECT key_id FROM output_keys WHERE state = 'active'");
    await home.rotate();
    await home.sql(`INSERT INTO output_destructions VALUES ('${key}', 'vault/transit', 1)`);
    const unavailable = async (message) =>
      assert.match(await home.fails(`retire key ${key}`, 4, "kms_unavailable"), message);
    proxy.mode = "refuse";
    await unavailable(/did not answer/);
    proxy.mode = "pass";
    await home.sh("mv config/kms/token kept; cp app/token config/kms");
    await unavailable(/403/);
    await home.sh("mv kept config/kms/token");
    await vault.run("secrets", "move", "transit", "elsewhere");
    await unavailable(/404/);
    await vault.run("operator", "seal");
    await unavailable(/sealed/);
    await assert.rejects(home.text("live"), { code: "kms_unavailable" });
    assert.equal(
      await home.sql(`SELECT state FROM output_keys WHERE key_id = '${key}'`),
      "retiring",
    );
  },
  ["vault"],
);

test("an adapter of one's own is bound at build time, and a scheduled deletion completes only on absence", async (server) => {
  // A KMS whose state the test writes, in the one folder that an adapter may read.
  const adapter = `${scratch()}/adapter.ts`;
  Deno.writeTextFileSync(
    adapter,
    `import type { CustodyAdapter } from "@peppermill/peppermill/outputs";
    export const custody: CustodyAdapter = ({ folders }) => {
      const states = JSON.parse(Deno.readTextFileSync(folders.config + "/kms/states"));
      return {
        name: "slow",
        create: async () => {},
        inspect: async (keyId) => states[keyId] ?? "present",
        destroy: async (keyId) => void (states[keyId] = "scheduled"),
      };
    };`,
  );
  await using home = await withOutputs(server, undefined, { site: { outputs: { adapter } } });
  const say = (states) =>
    home.sh(`mkdir -p config/kms; echo '${JSON.stringify(states)}' > config/kms/states`);
  await say({});
  const [key, other] = await Array.fromAsync(range(3), home.rotate);
  for (const one of [key, other]) await home.fails(`retire key ${one}`, 1, "deletion_scheduled");
  await say({ [key]: "scheduled" });
  await home.fails(`retire key ${key}`, 1, "deletion_scheduled");
  assert.ok(
    (await home.keys()).some(({ state, material }) =>
      state === "retiring" && material === "scheduled"
    ),
  );
  await say({ [key]: "absent" });
  assert.equal((await home.ok(`retire key ${key}`)).status, "created");
  // A completed replay looks again, and finds that the key has come back.
  await say({});
  await home.fails(`retire key ${key}`, 1, "deletion_scheduled");

  const code = Deno.readTextFileSync(`${home.bin}/peppermill-output-retire`);
  assert.ok(!code.includes("x-vault-token"), "the build holds the adapter for Vault");
  assert.ok(!code.includes(".incoming"), "the build holds the adapter for files");
  assert.ok(code.includes('"slow"'), "the build lacks the site's own adapter");
});
