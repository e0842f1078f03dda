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
  await endure(await emptyHome("soak"), "peppermill", "peppermill-gate");
  await endure(await clusterHome(postgres, "soak"), "peppermill-admin", "peppermill-cluster-gate");
}

async function endure(cwd: string, admin: string, program: string): Promise<void> {
  await fill(cwd, admin, 10_000, true);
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
  console.log(
    `| \`${program}\` | ${(requests / 1e6).toFixed(1)} million | ${checks} | ${memory.join(" ")} |`,
  );
}
