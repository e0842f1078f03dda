/** The slowest revocation beside an import of 1,000,000 rows, and beside the undoing of one. @module */
import { clusterHome, startCluster } from "./cluster.ts";
import { BULK } from "./commands.ts";
import { emptyHome, measure, median, report, requests, shell } from "./kit.ts";

const ROWS = 1_000_000;
const [VICTIMS, QUIET] = [3000, 5];

export async function imports(): Promise<void> {
  await beside("SQLite", await emptyHome("imports"), "peppermill");
  await using postgres = await startCluster();
  await beside("PostgreSQL", await clusterHome(postgres, "imports"), "peppermill-admin");
}

async function beside(store: string, home: string, program: string): Promise<void> {
  await shell(`${BULK["import keys"](ROWS)} > input`, home);
  const issued = await shell(`${requests(1, VICTIMS)} | ${program} credential issue --batch`, home);
  const ids: string[] = issued.trim().split("\n").map((line) => JSON.parse(line).credentialId);

  /** The wall time of the whole command. */
  async function revoke(): Promise<number> {
    const start = performance.now();
    await shell(`${program} credential revoke ${ids.pop()}`, home);
    return performance.now() - start;
  }

  async function slowestDuring(work: Promise<unknown>): Promise<number> {
    let [running, slowest] = [true, 0];
    const ended = work.finally(() => running = false);
    ended.catch(() => {});
    while (running) slowest = Math.max(slowest, await revoke());
    await ended;
    return slowest;
  }

  const quiet = median(await Array.fromAsync({ length: QUIET }, revoke));
  const target = { mostOver: Math.floor(2000 - quiet) };
  const failing = shell(
    `! { cat input; echo user:last,short,; } | ${program} import keys 2>&1`,
    home,
  );
  const name = `${store}: the slowest \`revoke\` beside an import of 1,000,000 rows`;
  report(`${name} that fails at its end`, "ms", await slowestDuring(failing), quiet, target);
  const importing = measure(`${program} import keys < input`, home);
  report("… beside one that succeeds", "ms", await slowestDuring(importing), quiet, target);
  const { time, memory } = await importing;
  console.log(
    `| … that import | ${Math.round(ROWS / time * 1000)} /s, ${memory.toFixed(0)} MiB | | | |`,
  );
}
