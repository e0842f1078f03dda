/** Whole commands beside an empty Deno script, and bulk work at two sizes. @module */
import { emptyHome, homeWith, measure, median, report, requests, ROUNDS, shell } from "./kit.ts";

const COMMANDS = {
  "credential issue": "--subject user:bench",
  "credential verify": "< token",
  "key list": "",
};

export async function commands(): Promise<void> {
  for (const size of [10_000, 1_000_000]) {
    const home = await homeWith(size, { rate: true });
    await shell("head -1 tokens > token; echo > empty.js", home);
    for (const [command, rest] of Object.entries(COMMANDS)) {
      const rounds = [];
      for (let round = 0; round < ROUNDS; round++) {
        const ours = await measure(`peppermill ${command} ${rest}`, home, 5);
        rounds.push({ ours, empty: await measure("deno run --no-config empty.js", home, 5) });
      }
      const name = `\`${command}\`, ${size.toLocaleString("en")} credentials`;
      const [time, emptyTime] = [
        median(rounds.map((r) => r.ours.time)),
        median(rounds.map((r) => r.empty.time)),
      ];
      report(name, "ms", time, emptyTime, { most: 2.5 });
      report("… its peak RSS", "MiB", rounds.at(-1)!.ours.memory, rounds.at(-1)!.empty.memory, {
        mostOver: 16,
      });
    }
  }
}

/** For each bulk command, a shell line that prints so many rows of input. */
export const BULK = {
  "credential issue --batch": (size: number) => requests(1, size),
  "import keys": (size: number) =>
    `{ echo subject,key,scopes; head -c ${size * 24} /dev/urandom | base64 -w 32 |
      awk '{ print "user:" NR ",sk_" $0 ",read write" }'; }`,
};

/** Rows a second and peak memory of each bulk command, into a new home. */
export async function bulkRates(
  size: number,
): Promise<[string, { rate: number; memory: number }][]> {
  const results: [string, { rate: number; memory: number }][] = [];
  for (const [command, input] of Object.entries(BULK)) {
    const home = await emptyHome("bulk");
    await shell(`${input(size)} > input`, home);
    const { time, memory } = await measure(`peppermill ${command} < input`, home);
    results.push([command, { rate: size / time * 1000, memory }]);
  }
  return results;
}

export async function bulk(): Promise<void> {
  const [small, large] = [await bulkRates(200_000), await bulkRates(1_000_000)];
  for (const [i, [command, { rate, memory }]] of large.entries()) {
    report(`\`${command}\`: 1,000,000 rows, beside 200,000`, "/s", rate, small[i][1].rate);
    report("… its peak RSS", "MiB", memory, small[i][1].memory);
  }
}
