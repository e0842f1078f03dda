/** An upgrade from format 1 with 1,000,000 credentials, under a load of which no request may fail. @module */
import { bundle } from "../scripts/lib/bundle.ts";
import { checkOut } from "../scripts/lib/released.ts";
import { script, writeExecutable } from "../scripts/lib/scripts.ts";
import { parseSite } from "../src/site/schema.ts";
import type { Site } from "../src/site/site.ts";
import { siteOf, startCluster } from "./cluster.ts";
import { fill, load, serve, shell, WORK } from "./kit.ts";

const SIZE = 1_000_000;
const OLD = `${WORK}/released`;

export async function upgrade(): Promise<void> {
  console.log(
    "\n| | Migration | Requests meanwhile, all admitted | Their p99 |\n|---|--:|--:|--:|",
  );
  await shell("rm -rf released upgraded; mkdir released upgraded", WORK);
  checkOut(1, OLD);

  build(parseSite({ gate: { listen: "127.0.0.1:0" } }), "peppermill", "peppermill-gate");
  const edge = `${WORK}/upgraded`;
  await shell(`${OLD}/peppermill init`, edge);
  await fill(edge, `${OLD}/peppermill`, SIZE, false);
  await migrate(
    "The edge, under the old gate",
    edge,
    `${OLD}/peppermill-gate`,
    "peppermill clock confirm",
  );

  await using postgres = await startCluster();
  build(siteOf(postgres), "peppermill-setup", "peppermill-admin");
  const cluster = `${WORK}/cluster/upgraded`;
  await postgres.furnish(cluster, "upgraded");
  await shell(`${OLD}/peppermill-setup init; ${OLD}/peppermill-admin init`, cluster);
  await fill(cluster, `${OLD}/peppermill-admin`, SIZE, false);
  await migrate(
    "A cluster, under the new gate",
    cluster,
    "peppermill-cluster-gate",
    "peppermill-setup init",
  );
}

function build(site: Site, ...names: string[]): void {
  for (const name of names) {
    writeExecutable(`${OLD}/${name}`, script(name, bundle(name, site, OLD), site));
  }
}

/** `load` throws if any request is refused. */
async function migrate(name: string, cwd: string, gate: string, command: string): Promise<void> {
  const seconds = 20;
  await using server = await serve([gate], { cwd });
  const loading = load({ url: `${server.url}/auth`, tokens: `${cwd}/tokens`, seconds });
  await shell("sleep 4");
  const start = performance.now();
  await shell(command, cwd);
  const took = (performance.now() - start) / 1000;
  const { rate, p99 } = await loading;
  if (took > seconds - 5) throw new Error("The migration outlasted the load.");
  console.log(
    `| ${name} | ${took.toFixed(1)} s | ${Math.round(rate * seconds)} | ${p99.toFixed(0)} ms |`,
  );
}
