/** Every command, at the usual size and at ten times it: time and peak memory. @module */
import { openLab } from "../../scripts/lib/lab.ts";
import { spawn } from "../../scripts/lib/process.ts";
import { SET_UP } from "../approvals.ts";
import { startCluster } from "../cluster.ts";
import { median, shell, WORK } from "../kit.ts";
import { awkwardHome, movedHome, SIZES } from "./homes.ts";

const HERE = import.meta.dirname!;
const ROUNDS = 3;

/** For each command, its median time in ms and its peak memory in MiB. */
type Costs = Map<string, [number, number]>;

/** `enter` is a shell line that goes to a home. */
type Place = [enter: string, ...scripts: string[]];

/** Takes turns between the places, so that a slow minute of the machine falls on each alike. */
async function costsOf(...places: Place[]): Promise<Costs[]> {
  const logs = places.map(() => "");
  for (let round = 1; round <= ROUNDS; round++) {
    for (const [i, [enter, ...scripts]] of places.entries()) {
      const sources = ["common", ...scripts].map((name) => `source '${HERE}/${name}.sh'`);
      // Or the first command that syncs would wait for what the last round left in the page cache.
      logs[i] += await shell(
        `${enter}; sync; rm -f costs; ROUND=${round}; ${sources.join("; ")}; cat costs`,
      );
    }
  }
  return logs.map(summarize);
}

function summarize(log: string): Costs {
  const rows = Map.groupBy(
    log.trim().split("\n").map((line) => line.split("\t")),
    ([name]) => name,
  );
  return new Map(
    rows.entries().map(([name, runs]) => [name, [
      median(runs.map(([, start, end]) => (+end - +start) * 1000)),
      Math.max(...runs.map(([, , , peak]) => +peak / 1024)),
    ]]),
  );
}

/** Each setting is a pair: the usual size, and ten times it. */
function print(settings: Record<string, Costs[]>): void {
  const titles = Object.keys(settings).flatMap((name) => [`${name}, ms`, "MiB"]);
  console.log(`\n| | ${titles.join(" | ")} |\n|---|${titles.map(() => "--:|").join("")}`);
  const pairs = Object.values(settings);
  for (const name of new Set(pairs.flatMap(([usual]) => [...usual.keys()]))) {
    const cells = pairs.flatMap((pair) =>
      [0, 1].map((i) => pair.flatMap((costs) => costs.get(name)?.[i].toFixed(0) ?? []).join(" → "))
    );
    console.log(`| \`${name}\` | ${cells.join(" | ")} |`);
  }
}

export async function sweepCommands(): Promise<void> {
  await using postgres = await startCluster();
  const [edge, cluster]: Place[][] = [[], []];
  for (const size of SIZES) {
    const home = await awkwardHome(size);
    const moved = await movedHome(postgres, home, size);
    edge.push([`cd '${home}'; ADMIN=peppermill GC=peppermill-gc`, "credentials", "edge"]);
    cluster.push([`cd '${moved}'; ADMIN=peppermill-admin GC=peppermill-cluster-gc`, "credentials"]);
  }
  print({ Edge: await costsOf(...edge), Cluster: await costsOf(...cluster) });
}

/** Old plans, members, Workers' credentials and expired outputs. */
const history = (from: number, to: number) =>
  `seq ${from} ${to} | sed 's/.*/{"subject":"worker:old&"}/' | peppermill-admin credential issue --batch > out
  psql -q "$(cat config/owner.url)" <<END
  SET search_path = peppermill; CREATE TEMP TABLE n AS SELECT i, md5(i::text) AS id FROM generate_series(${from}, ${to}) i;
  INSERT INTO role_bindings SELECT 'shop', 'user:' || id, 'viewer', 0 FROM n;
  INSERT INTO worker_plans SELECT id, 'shop', 'user:a', i, id, '{}' FROM n;
  INSERT INTO package_plans SELECT id, 'shop', 'user:a', i, id, '{}' FROM n;
  INSERT INTO worker_proposals SELECT id, i FROM n; INSERT INTO package_proposals SELECT id, i FROM n;
  INSERT INTO outputs SELECT id, 'old', 1, i, 0, '{}', '', id::bytea FROM n; ANALYZE;
END`;

export async function sweepServices(): Promise<void> {
  await using lab = await openLab();
  await shell(`${lab.enter}; ${SET_UP}`, WORK);
  await using managers = new AsyncDisposableStack();
  for (const name of ["worker", "package"]) {
    const manager = spawn(["bash", "-c", `${lab.enter}; exec peppermill-${name}-manager`]);
    await managers.use(manager).waitFor(/Listening/);
  }
  const costs: Costs[] = [];
  for (const [i, size] of SIZES.entries()) {
    await shell(`${lab.enter}; ${history((SIZES[i - 1] ?? 0) + 1, size)}`);
    costs.push(
      ...await costsOf([`${lab.enter}; GATE=${lab.gate} SCALE=${size / SIZES[0]}`, "services"]),
    );
  }
  print({ Lab: costs });
}
