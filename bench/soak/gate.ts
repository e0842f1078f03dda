/** A gate under load, while credentials change and faults strike. @module */
import * as faults from "./faults.ts";
import { freePort } from "../../scripts/lib/process.ts";
import { buildScripts } from "../../scripts/lib/scripts.ts";
import { pause, SECOND } from "../../src/platform/time.ts";
import { parseSite } from "../../src/site/schema.ts";
import { clusterHome, startCluster } from "../cluster.ts";
import { fill, load, serve, shell, WORK } from "../kit.ts";
import { statusOf, Tally } from "./tally.ts";

interface Case {
  home: string;
  port: number;
  /** The paths of the two executables. */
  admin: string;
  gate: string;
  size: number;
  mishaps: string[];
  outages: faults.Outage[];
}

/** A gate can listen again only on a port that its site names, so each case has its own build. */
function build(settings: object, programs: string[]): Pick<Case, "port" | "admin" | "gate"> {
  const port = freePort();
  const site = parseSite({ gate: { listen: `127.0.0.1:${port}` }, ...settings });
  const [admin, gate] = buildScripts(`${WORK}/soak-bin`, site, undefined, programs);
  return { port, admin, gate };
}

export async function soakEdgeGate(
  size: number,
  journal: "wal" | "rollback",
  minutes: number,
): Promise<Tally> {
  const built = build({ sqlite: { journal } }, ["peppermill", "peppermill-gate"]);
  const home = Deno.makeTempDirSync({ dir: WORK });
  // `state/` is a file system of its own, so that it can be filled.
  await shell("mkdir state; mount -t tmpfs -o size=2g,mode=700 tmpfs state", home);
  try {
    await shell(`${built.admin} init`, home);
    const common = [faults.fullDisk(built.admin), faults.LOCKED_USAGE];
    const [mishaps, outages] = journal === "wal"
      ? [[...common, faults.killedCommand(built.admin), ...faults.DELETED_LOGS], []]
      : [common, [faults.killedCommit(built.admin, home)]];
    return await endure({ ...built, home, size, mishaps, outages }, minutes);
  } finally {
    await shell("umount state", home);
  }
}

export async function soakClusterGate(size: number, minutes: number): Promise<Tally> {
  await using postgres = await startCluster();
  const home = await clusterHome(postgres, "soak");
  const built = build({ postgres: { hosts: [postgres.address] } }, [
    "peppermill-admin",
    "peppermill-cluster-gate",
  ]);
  const mishaps = [faults.killedCommand(built.admin)];
  const outages = [faults.refusingServer(postgres, "soak", home)];
  return await endure({ ...built, home, size, mishaps, outages }, minutes);
}

async function endure(
  { home, port, admin, size, mishaps, outages, ...paths }: Case,
  minutes: number,
): Promise<Tally> {
  await fill(home, admin, size, true);
  await using gate = await serve(["bash", "-c", faults.HAMPERED, paths.gate], { cwd: home });
  const tally = new Tally();
  const run = async (line: string) => JSON.parse(await shell(`${admin} ${line} --json`, home));
  const ask = (token: string, client?: Deno.HttpClient) =>
    statusOf(`${gate.url}/auth`, { headers: { "x-api-key": token }, client });
  const expect = async (token: string, ...allowed: number[]) =>
    tally.expect(await ask(token), ...allowed);

  async function change(seconds: number, rotatePepper: boolean): Promise<void> {
    if (rotatePepper) await run("key rotate");
    for (const end = performance.now() + seconds * SECOND; performance.now() < end;) {
      const { credentialId, token } = await run("credential issue --subject user:soak");
      await expect(token, 200);
      const rotated = await run(`credential rotate ${credentialId}`);
      await Promise.all([expect(token, 401), expect(rotated.token, 200)]);
      await shell(mishaps[tally.faults++ % mishaps.length], home);
      await run(`credential revoke ${credentialId}`);
      await expect(rotated.token, 401);
    }
  }

  async function outlast(outage: faults.Outage): Promise<void> {
    const { credentialId, token: ended } = await run("credential issue --subject user:soak");
    const { token } = await run("credential issue --subject user:soak");
    await run(`credential revoke ${credentialId}`);
    {
      await using _ = await outage();
      for (let i = 0; i < 10; i++) {
        await Promise.all([expect(token, 200, 503, 0), expect(ended, 401, 503, 0), pause(100)]);
      }
    }
    using newcomer = Deno.createHttpClient({});
    await tally.recover(() => ask(token, newcomer));
  }

  for (let minute = 0; minute < minutes; minute++) {
    const [{ rate }] = await Promise.all([
      load({ url: `${gate.url}/auth`, tokens: `${home}/tokens`, seconds: 60 }),
      change(60, minute % 2 === 1 && minute < 10),
    ]);
    tally.requests += rate * 60;
    for (const outage of [faults.idleConnections(port), ...outages]) await outlast(outage);
    tally.memory.push(gate.memory());
    const beyond = await shell("[ ! -d state ] || du -sk --exclude '*.db' state | cut -f1", home);
    if (beyond) tally.disk.push(+beyond);
  }
  return tally;
}
