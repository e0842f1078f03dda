/** Each gate for 10 minutes under load, with rotations and revocations. A wrong answer stops it. @module */
import { MINUTE } from "../src/core/time.ts";
import { clusterHome, startCluster } from "./cluster.ts";
import { BIN, emptyHome, fill, load, serve, shell } from "./kit.ts";

const MINUTES = 10;

export async function soak(): Promise<void> {
  await using postgres = await startCluster();
  console.log(
    "\n| Gate | Requests | Changes checked | Anonymous RSS after each minute, MiB |\n|---|--:|--:|---|",
  );
  // Only the small home has a row cache.
  for (const size of [10_000, 1_000_000]) {
    await endure(await emptyHome("soak"), size, "peppermill", "peppermill-gate");
  }
  const cluster = await clusterHome(postgres, "soak");
  await endure(cluster, 1_000_000, "peppermill-admin", "peppermill-cluster-gate");
}

async function endure(cwd: string, size: number, admin: string, program: string): Promise<void> {
  await fill(cwd, admin, size, true);
  await using gate = await serve([`${BIN}/${program}`], { cwd });
  const run = async (line: string) => JSON.parse(await shell(`${admin} ${line} --json`, cwd));
  let checks = 0;
  async function expect(token: string, status: number): Promise<void> {
    const answer = await fetch(`${gate.url}/auth`, { headers: { "x-api-key": token } });
    await answer.text();
    if (answer.status !== status) {
      throw new Error(`${program} gave ${answer.status} for ${status}.`);
    }
    checks++;
  }
  async function change(until: number): Promise<void> {
    while (performance.now() < until) {
      const { credentialId, token } = await run("credential issue --subject user:soak");
      await expect(token, 200);
      const rotated = await run(`credential rotate ${credentialId}`);
      await Promise.all([expect(token, 401), expect(rotated.token, 200)]);
      await run(`credential revoke ${credentialId}`);
      await expect(rotated.token, 401);
    }
  }

  const memory: string[] = [];
  let requests = 0;
  for (let minute = 0; minute < MINUTES; minute++) {
    const [{ rate }] = await Promise.all([
      load({ url: `${gate.url}/auth`, tokens: `${cwd}/tokens`, seconds: 60 }),
      change(performance.now() + MINUTE),
      minute % 2 && run("key rotate"),
    ]);
    requests += rate * 60;
    memory.push(gate.memory().toFixed(0));
  }
  const name = `\`${program}\`, ${size.toLocaleString("en")} credentials`;
  console.log(
    `| ${name} | ${(requests / 1e6).toFixed(1)} million | ${checks} | ${memory.join(" ")} |`,
  );
}
