/** The gate beside the floor: a bare `Deno.serve` under the same load. @module */
import { checksum } from "../src/core/credentials/token.ts";
import { BIN, compare, homeWith, load, report, serve, serveFloor, shell } from "./kit.ts";

export async function gate(): Promise<void> {
  await using floor = await serveFloor();
  for (const [size, least] of [[10_000, 0.75], [1_000_000, 0.65]]) {
    for (const rate of size === 10_000 ? [false, true] : [true]) {
      const cwd = await homeWith(size, { rate });
      await shell("rm -rf usage", cwd);
      await using gate = await serve([`${BIN}/peppermill-gate`], { cwd });
      const name = `${size.toLocaleString("en")} credentials${rate ? " with rate limits" : ""}`;
      const [ours, bare] = [gate, floor].map(({ url }) => ({
        url: `${url}/auth`,
        tokens: `${cwd}/tokens`,
      }));

      const [busy, busyFloor] = await compare(ours, bare);
      report(`64 connections, ${name}`, "/s", busy.rate, busyFloor.rate, { least });
      report("… its p99", "ms", busy.p99, busyFloor.p99, size === 10_000 ? { most: 2 } : undefined);
      const memory = gate.memory();
      report("… its anonymous RSS", "MiB", memory, floor.memory(), { mostOver: 16 });
      if (!rate) continue;
      if (size === 10_000) {
        await using deferred = await serveFloor(`${cwd}/keyring`);
        const [idle, idleFloor] = await compare({ ...bare, url: `${deferred.url}/auth` }, bare);
        report("For scale: groups, key reads and HMACs alone", "/s", idle.rate, idleFloor.rate);
        const [single, singleFloor] = await compare({ ...ours, connections: 1 }, {
          ...bare,
          connections: 1,
        });
        report(`One connection, ${name}`, "/s", single.rate, singleFloor.rate, { least: 0.45 });
        const [flood, valid] = await compare(
          { ...ours, tokens: invalidTokens(cwd), refused: true },
          ours,
        );
        report("Invalid tokens, beside valid ones", "/s", flood.rate, valid.rate, { least: 1 });
      } else {
        await load({ ...ours, seconds: 30 });
        report("… the same 30 s later, beside before", "MiB", gate.memory(), memory);
      }
    }
  }
}

/** In equal parts: a wrong secret for a real ID, an unknown ID, a wrong checksum, another system's key. */
function invalidTokens(home: string): string {
  const seal = (body: string) => body + checksum(body);
  const forgers = [
    (token: string) => seal(`${token.slice(0, 60)}000000`),
    (token: string) => seal(`${token.slice(0, 16)}000000${token.slice(22, 66)}`),
    (token: string) => `${token.slice(0, 66)}000000`,
    (token: string) => `sk_${token.slice(23)}`,
  ];
  const tokens = Deno.readTextFileSync(`${home}/tokens`).trim().split("\n");
  Deno.writeTextFileSync(
    `${home}/invalid`,
    tokens.map((token, i) => forgers[i % 4](token)).join("\n"),
  );
  return `${home}/invalid`;
}
