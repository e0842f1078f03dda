/**
 * Each gate under load, with rotations, revocations and faults. A wrong answer stops it.
 * `SOAK_MINUTES` (10) sets how long, and `SOAK_CASES` (`small,large,cluster`) which gates.
 * @module
 */
import { buildScripts } from "../scripts/lib/bundle.ts";
import type { Postgres } from "../scripts/lib/postgres.ts";
import { freePort, until } from "../scripts/lib/process.ts";
import { parseSite } from "../scripts/lib/site.ts";
import { pause, SECOND } from "../src/core/time.ts";
import { clusterHome, startCluster } from "./cluster.ts";
import { emptyHome, fill, load, serve, shell, WORK } from "./kit.ts";
import { HAMPERED, idleConnections, mishaps, type Outage, refusingServer } from "./soak_faults.ts";

/** Only the small home has a row cache. */
const CASES: Record<string, (minutes: number) => Promise<void>> = {
  small: async (minutes) => endure(await emptyHome("soak"), 10_000, minutes),
  large: async (minutes) => endure(await emptyHome("soak"), 1_000_000, minutes),
  async cluster(minutes) {
    await using postgres = await startCluster();
    await endure(await clusterHome(postgres, "soak"), 1_000_000, minutes, postgres);
  },
};

export async function soak(): Promise<void> {
  const minutes = Number(Deno.env.get("SOAK_MINUTES") ?? 10);
  const names = Deno.env.get("SOAK_CASES")?.split(",") ?? Object.keys(CASES);
  if (!(minutes >= 1) || names.some((name) => !Object.hasOwn(CASES, name))) {
    throw new Error(`SOAK_MINUTES is 1 or more, and SOAK_CASES are among ${Object.keys(CASES)}.`);
  }
  console.log(
    "\n| Gate | Requests | Changes checked | Faults | Slowest recovery | " +
      "Anonymous RSS after each minute, MiB | `state/` beyond the database, KiB |\n" +
      "|---|--:|--:|--:|--:|---|---|",
  );
  for (const name of names) await CASES[name](minutes);
}

async function endure(cwd: string, size: number, minutes: number, postgres?: Postgres) {
  const [admin, program] = postgres
    ? ["peppermill-admin", "peppermill-cluster-gate"]
    : ["peppermill", "peppermill-gate"];
  await fill(cwd, admin, size, true);
  // A gate can listen again only on a port that its site names.
  const port = freePort();
  const site = parseSite({
    gate: { listen: `127.0.0.1:${port}` },
    ...postgres && { postgres: { hosts: [postgres.address] } },
  });
  const [path] = buildScripts(`${WORK}/soak-bin`, site, undefined, [program]);
  await using gate = await serve(["bash", "-c", HAMPERED, path], { cwd });
  const run = async (line: string) => JSON.parse(await shell(`${admin} ${line} --json`, cwd));
  const outages = [
    idleConnections(port),
    ...postgres ? [refusingServer(postgres, "soak", cwd)] : [],
  ];
  const lines = mishaps(admin);
  let [requests, checks, faults, slowest] = [0, 0, 0, 0];

  /** Zero stands for no answer. */
  async function statusOf(token: string, client?: Deno.HttpClient): Promise<number> {
    const init = { headers: { "x-api-key": token }, signal: AbortSignal.timeout(10 * SECOND) };
    const answer = await fetch(`${gate.url}/auth`, { ...init, client }).catch(() => undefined);
    await answer?.text();
    return answer?.status ?? 0;
  }

  async function expect(token: string, ...allowed: number[]): Promise<void> {
    const status = await statusOf(token);
    if (!allowed.includes(status)) throw new Error(`${program} gave ${status} for ${allowed}.`);
    checks++;
  }

  async function change(seconds: number, rotateKey: boolean): Promise<void> {
    if (rotateKey) await run("key rotate");
    for (const end = performance.now() + seconds * SECOND; performance.now() < end;) {
      const { credentialId, token } = await run("credential issue --subject user:soak");
      await expect(token, 200);
      const rotated = await run(`credential rotate ${credentialId}`);
      await Promise.all([expect(token, 401), expect(rotated.token, 200)]);
      await shell(lines[faults++ % lines.length], cwd);
      await run(`credential revoke ${credentialId}`);
      await expect(rotated.token, 401);
    }
  }

  async function outlast(outage: Outage): Promise<void> {
    const { credentialId, token: ended } = await run("credential issue --subject user:soak");
    const { token } = await run("credential issue --subject user:soak");
    await run(`credential revoke ${credentialId}`);
    {
      await using _ = await outage();
      for (let i = 0; i < 10; i++) {
        await Promise.all([expect(token, 200, 503, 0), expect(ended, 401, 503, 0), pause(100)]);
      }
    }
    const over = performance.now();
    using newcomer = Deno.createHttpClient({});
    await until(async () => await statusOf(token, newcomer) === 200);
    slowest = Math.max(slowest, performance.now() - over);
    faults++;
  }

  const [memory, disk]: string[][] = [[], []];
  for (let minute = 0; minute < minutes; minute++) {
    const [{ rate }] = await Promise.all([
      load({ url: `${gate.url}/auth`, tokens: `${cwd}/tokens`, seconds: 60 }),
      change(60, minute % 2 === 1),
    ]);
    requests += rate * 60;
    for (const outage of outages) await outlast(outage);
    memory.push(gate.memory().toFixed(0));
    if (!postgres) disk.push((await shell("du -sk --exclude '*.db' state | cut -f1", cwd)).trim());
  }
  const cells = [
    `\`${program}\`, ${size.toLocaleString("en")} credentials`,
    `${(requests / 1e6).toFixed(1)} million`,
    checks,
    faults,
    `${(slowest / SECOND).toFixed(1)} s`,
    memory.join(" "),
    disk.join(" "),
  ];
  console.log(`| ${cells.join(" | ")} |`);
}
