/** Sealing beside a plain INSERT, and the GC and the reference check at two sizes. @module */
import driver from "postgres";
import { randomBytes } from "node:crypto";
import type { Postgres } from "../scripts/lib/postgres.ts";
import { fileKeyring, openOutputs } from "../src/library/outputs.ts";
import { newId } from "../src/platform/ids.ts";
import { clusterHome, startCluster } from "./cluster.ts";
import { inTurns, measure, report, shell } from "./kit.ts";

export async function outputs(): Promise<void> {
  await using postgres = await startCluster();
  const homes = [await withOutputs(postgres, 1_000_000), await withOutputs(postgres, 1000)];
  const commands = {
    "A GC page of 32": "peppermill-output-gc",
    "The reference check, in `list`": "peppermill-output-retire list",
  };
  for (const [name, line] of Object.entries(commands)) {
    const [many, few] = await inTurns(
      ...homes.map((home) => async () => (await measure(line, home, 3)).time),
    );
    report(`${name}: 1,000,000 outputs, beside 1,000`, "ms", many, few, { most: 1.1 });
  }
  const { time, memory } = await measure("peppermill-output-gc --limit 128 --pages 1000", homes[0]);
  const page = await measure("peppermill-output-gc --limit 128", homes[0]);
  report("1,000 GC pages of 128, beside one", "ms", time, page.time);
  report("… their peak RSS", "MiB", memory, page.memory);
  await sealing(homes[1]);
}

/** Expired outputs, written straight into the table under the first of three keys. */
async function withOutputs(postgres: Postgres, size: number): Promise<string> {
  const home = await clusterHome(postgres, `outputs${size}`);
  await shell("for i in 1 2 3; do peppermill-output-retire rotate; done", home);
  await postgres.sql(
    `outputs${size}`,
    `INSERT INTO peppermill.outputs SELECT md5(i::text), (SELECT min(key_id) FROM peppermill.output_keys),
      1, i, 0, '{}', '', sha512(i::text::bytea) FROM generate_series(1, ${size}) i`,
    "VACUUM ANALYZE",
    "CHECKPOINT",
  );
  return home;
}

async function sealing(home: string): Promise<void> {
  const material = fileKeyring(`${home}/output-keys`);
  await using outputs = openOutputs({ config: `${home}/config`, material });
  const sql = driver(Deno.readTextFileSync(`${home}/config/owner.url`).trim(), { max: 4 });
  await sql`CREATE TABLE plain (id text PRIMARY KEY, content bytea)`;

  /** Calls a second, from so many callers at once. */
  async function rate(callers: number, call: () => Promise<unknown>): Promise<number> {
    let count = 0;
    const start = performance.now();
    await Promise.all(Array.from({ length: callers }, async () => {
      for (; performance.now() - start < 500; count++) await call();
    }));
    return count / (performance.now() - start) * 1000;
  }
  for (const [name, size] of [["4 KiB", 4096], ["1 MiB", 1 << 20]] as const) {
    for (const callers of [1, 4]) {
      const content = randomBytes(size);
      const [ours, plain] = await inTurns(
        () => rate(callers, () => outputs.seal(newId(), content, { retention: "1h" })),
        () => rate(callers, () => sql`INSERT INTO plain VALUES (${newId()}, ${content})`),
      );
      report(`Sealing ${name}, ${callers} at once, beside a plain INSERT`, "/s", ours, plain, {
        least: 0.7,
      });
    }
  }
  await sql.end();
}
