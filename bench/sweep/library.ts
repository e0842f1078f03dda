/** Every call of the library, on the awkward homes. @module */
import { openCredentials } from "../../src/library/credentials.ts";
import { openKeys } from "../../src/library/keys.ts";
import { fileKeyring, openOutputs } from "../../src/library/outputs.ts";
import { protect } from "../../src/library/protect.ts";
import { openRollovers } from "../../src/library/rollover.ts";
import { openHome } from "../../src/library/verify.ts";
import { openWorker } from "../../src/library/worker.ts";
import { startCluster } from "../cluster.ts";
import { BIN, median, serve, shell } from "../kit.ts";
import { awkwardHome, movedHome, SIZES } from "./homes.ts";

const RUNS = 200;

export async function sweepLibrary(): Promise<void> {
  await using postgres = await startCluster();
  const times = new Map<string, number[][]>();
  for (const [column, size] of SIZES.entries()) {
    const t: Timer = async (name, call) => {
      const start = performance.now();
      const result = await call();
      if (!times.has(name)) times.set(name, [[], []]);
      times.get(name)![column].push(performance.now() - start);
      return result;
    };
    const edge = await awkwardHome(size);
    await onCluster(await movedHome(postgres, edge, size), size, t);
    await onEdge(edge, t);
  }
  console.log("\n| Call | ms |\n|---|--:|");
  for (const [name, both] of times) {
    console.log(`| \`${name}\` | ${both.map((all) => median(all).toPrecision(2)).join(" → ")} |`);
  }
}

type Timer = <T>(name: string, call: () => Promise<T>) => Promise<T>;

async function onEdge(folder: string, t: Timer): Promise<void> {
  const tokens = Deno.readTextFileSync(`${folder}/tokens`).split("\n");
  const deep = Deno.readTextFileSync(`${folder}/deep`);
  await using home = openHome(folder);
  using credentials = openCredentials(folder);
  using rollovers = openRollovers(folder);
  using keys = openKeys(folder);
  const handler = protect(home, () => new Response());
  for (let i = 0; i < 10 * RUNS; i++) {
    const request = new Request("http://a/", { headers: { "x-api-key": tokens[2 * i] } });
    const { ok } = await t("verify", () => home.verify(tokens[2 * i + 1]));
    if (!ok || !(await t("protect", () => handler(request))).ok) {
      throw new Error("A valid token was refused.");
    }
  }
  for (let i = 0; i < RUNS; i++) {
    const subject = `user:new${i}`;
    const { credentialId } = await t("issue", () => credentials.issue({ subject }));
    await t("rotate", () => credentials.rotate(deep));
    await t("disable", () => credentials.disable("api_app:big"));
    await t("enable", () => credentials.enable("api_app:big"));
    const given = await t("deliver", () => rollovers.deliver({ subject }));
    await t("abort", () => rollovers.abort(given.rolloverId));
    const next = await t("start", () => rollovers.start(credentialId));
    await t("acknowledge", () => rollovers.acknowledge(next.rolloverId, next.digest!));
    await t("complete", () => rollovers.complete(next.rolloverId));
    await t("resume", () => rollovers.resume());
    await t("revoke", () => credentials.revoke(next.credentialId));
    await credentials.issue({ subject });
    await t("revokeSubject", () => credentials.revokeSubject(subject));
  }
  for (let i = 0; i < 3; i++) {
    await shell(
      `peppermill-gc key "$(peppermill key list | awk '/retired/ { print $1; exit }')"`,
      folder,
    );
    const { keyId } = await t("keys.rotate", () => keys.rotate());
    Deno.removeSync(`${folder}/keyring/${keyId}.pepper`);
    await t("keys.restore", () => keys.restore(keyId));
    await t("keys.init", () => keys.init());
  }
}

/** An output has a byte for each credential of the home. */
async function onCluster(cwd: string, size: number, t: Timer): Promise<void> {
  await shell(
    "peppermill-output-retire rotate; mkdir workers; peppermill-deliver issue worker:a --file workers/a",
    cwd,
  );
  await using gate = await serve([`${BIN}/peppermill-cluster-gate`], { cwd });
  using worker = openWorker({ tokenFile: `${cwd}/workers/a`, gate: gate.url });
  await using outputs = openOutputs({
    config: `${cwd}/config`,
    material: fileKeyring(`${cwd}/output-keys`),
  });
  const content = "é".repeat(size / 2);
  for (let i = 0; i < RUNS; i++) {
    await t("worker.token", () => worker.token());
    await t("seal", () => outputs.seal(`o${i}`, content, { retention: "1h" }));
    await t("open", () => outputs.open(`o${i}`));
    await t("hold", () => outputs.hold(`o${i}`, "h"));
    await t("release", () => outputs.release(`o${i}`, "h"));
  }
}
