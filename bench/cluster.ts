/** The cluster: its gate beside the floor and Vault, its writers beside pgbench, and the audit log. @module */
import { Postgres } from "../scripts/lib/postgres.ts";
import { buildScripts } from "../scripts/lib/scripts.ts";
import { parseSite } from "../src/site/schema.ts";
import type { Site } from "../src/site/site.ts";
import {
  BIN,
  compare,
  fill,
  inTurns,
  load,
  measure,
  report,
  requests,
  serve,
  serveFloor,
  shell,
  WORK,
} from "./kit.ts";
import { vaultWith } from "./peers.ts";

/** A server, and executables that reach it. */
export async function startCluster(): Promise<Postgres> {
  await shell("rm -rf cluster; mkdir -p cluster/server", WORK);
  // Room for the credentials and their index, as a server of this size would have.
  const settings = ["shared_buffers=1GB", "max_wal_size=4GB"];
  const postgres = await Postgres.create(`${WORK}/cluster/server`, settings);
  buildScripts(BIN, siteOf(postgres));
  return postgres;
}

export function siteOf({ address }: Postgres, home = "."): Site {
  return parseSite({ home, gate: { listen: "127.0.0.1:0" }, postgres: { hosts: [address] } });
}

export async function clusterHome(postgres: Postgres, name: string): Promise<string> {
  const home = `${WORK}/cluster/${name}`;
  await postgres.furnish(home, name);
  await shell("peppermill-setup init; peppermill-admin init", home);
  return home;
}

export async function cluster(): Promise<void> {
  await using postgres = await startCluster();
  const small = await clusterHome(postgres, "small");
  await shell(
    `${requests(1, 10_000)} | peppermill-admin credential issue --batch >/dev/null`,
    small,
  );
  const large = await clusterHome(postgres, "large");
  const start = performance.now();
  await fill(large, "peppermill-admin", 1_000_000, true);
  const filling = 1e9 / (performance.now() - start);
  await postgres.sql("large", "VACUUM ANALYZE", "CHECKPOINT");

  // The gate has one core to itself, as on the edge. PostgreSQL shares the other with wrk.
  await shell(`taskset -pc 1 ${postgres.server.pid}`);
  await gate(large);
  await auditPages(small, large);
  console.log(
    `| \`credential issue --batch\`, 1,000,000 rows | ${
      Math.round(filling / 100) * 100
    } /s | | | |`,
  );
}

async function gate(cwd: string): Promise<void> {
  await using floor = await serveFloor();
  await using vault = await vaultWith(10_000);
  await using gate = await serve([`${BIN}/peppermill-cluster-gate`], { cwd });
  const [ours, bare] = [gate, floor].map(({ url }) => ({
    url: `${url}/auth`,
    tokens: `${cwd}/tokens`,
  }));
  const [first, firstFloor] = await compare(ours, bare);
  const name = "Cluster gate, 1,000,000 credentials with rate limits";
  report(`${name}, each in its first use of the hour`, "/s", first.rate, firstFloor.rate, {
    least: 0.4,
  });
  await load({ ...ours, seconds: 30 });
  const [busy, busyFloor, theirs] = await compare(ours, bare, vault.load);
  report("… once those uses are written", "/s", busy.rate, busyFloor.rate, {
    least: 0.4,
  });
  report("… beside Vault `token/lookup-self`", "/s", busy.rate, theirs.rate, { least: 20 });
  report("… its anonymous RSS", "MiB", gate.memory(), floor.memory());
}

async function auditPages(small: string, large: string): Promise<void> {
  const pages = [
    "--after 5000",
    "--reverse",
    "--action credential.issue --after 9000",
    "--subject user:7",
    "--since 2026-01-01 --after 5000",
  ];
  for (const options of pages) {
    const [many, few] = await inTurns(
      ...[large, small].map((home) => async () =>
        (await measure(`peppermill-admin audit list ${options}`, home, 3)).time
      ),
    );
    const name = `\`audit list ${options}\`: 1,000,000 events, beside 10,000`;
    report(name, "ms", many, few, { most: 1.1 });
  }
}
