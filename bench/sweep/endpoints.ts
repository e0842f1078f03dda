/** Every endpoint of both gates, on the awkward homes, beside the floor. @module */
import { spawn } from "../../scripts/lib/process.ts";
import { startCluster } from "../cluster.ts";
import { BIN, load, serve, serveFloor, shell } from "../kit.ts";
import { awkwardHome, movedHome, SIZES } from "./homes.ts";

export async function sweepEndpoints(): Promise<void> {
  await using postgres = await startCluster();
  await using floor = await serveFloor();
  const rows = new Map<string, string[][]>();
  for (const size of SIZES) {
    const edge = await awkwardHome(size);
    const homes = [[edge, "peppermill", "gate"], [
      await movedHome(postgres, edge, size),
      "peppermill-admin",
      "cluster-gate",
    ]];
    for (const [column, [cwd, admin, name]] of homes.entries()) {
      await shell(
        `seq 1000 | sed 's/.*/{"subject":"worker:&","scopes":["peppermill:introspect"]}/' |
        ${admin} credential issue --batch | grep -o 'pmill_[^"]*' > callers`,
        cwd,
      );
      await using gate = await serve([`${BIN}/peppermill-${name}`], { cwd });
      const note = (row: string, figure: number, digits = 2) => {
        if (!rows.has(row)) rows.set(row, [[], []]);
        rows.get(row)![column].push(figure.toFixed(digits));
      };
      const trial = async (row: string, path: string, tokens = "tokens", body?: string) => {
        const [ours, bare] = [gate, floor].map(({ url }) => ({
          url: url + path,
          tokens: `${cwd}/${tokens}`,
          body,
        }));
        await load(ours);
        note(row, (await load(ours)).rate / (await load(bare)).rate, 3);
      };

      await trial("`/auth`", "/auth");
      await trial("`/auth` with a scope", "/auth?scope=https://api.example.com/scope/31");
      {
        const issuing = `while ${admin} credential issue --subject user:w > /dev/null; do :; done`;
        await using _ = spawn(["taskset", "-c", "1", "sh", "-c", issuing], { cwd });
        await trial("`/auth` while commands write", "/auth");
      }
      await trial(
        "`/introspect`",
        "/introspect",
        "callers",
        `token=${(await shell("head -1 tokens", cwd)).trim()}`,
      );
      if (name !== "gate") await trial("`/session`", "/session", "callers", "-");
      for (const path of ["/healthz", "/readyz", "/metrics"]) await trial(`\`${path}\``, path);
      note("Anonymous RSS after all that, MiB", gate.memory(), 0);
    }
  }
  console.log("\n| Of the floor | Edge | Cluster |\n|---|--:|--:|");
  for (const [row, cells] of rows) {
    console.log(`| ${row} | ${cells.map((one) => one.join(" → ")).join(" | ")} |`);
  }
}
