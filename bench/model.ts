/** The model test at length, and again with each fix taken out. @module */
import { capture, ROOT } from "../scripts/lib/task.ts";
import { FIXES } from "./fixes.ts";
import { shell } from "./kit.ts";

/** Runs stories in memory, because nothing in them depends on a sync. Gives the tally, or throws. */
async function tell(root: string, options: string): Promise<string> {
  const scratch = Deno.makeTempDirSync({ dir: "/dev/shm" });
  Deno.chmodSync(scratch, 0o711);
  const args = ["run", "-A", "--no-check", "tests/model/run.ts", ...options.split(" ")];
  try {
    return await capture(Deno.execPath(), args, {
      cwd: root,
      env: { PEPPERMILL_TEST_SCRATCH: scratch },
    });
  } finally {
    Deno.removeSync(scratch, { recursive: true });
  }
}

export async function model(): Promise<void> {
  console.log(
    "\n| Stories | Steps on the edge | On a cluster | Verdicts | Seconds |\n|--:|--:|--:|--:|--:|",
  );
  const runs = ["--steps 950000 --seed 1000", "--steps 50000 --seed 100000 --start either"];
  for (const tally of await Promise.all(runs.map((options) => tell(ROOT, options)))) {
    const { stories, steps, verdicts, seconds } = JSON.parse(tally);
    console.log(`| ${[stories, steps.edge, steps.cluster, verdicts, seconds].join(" | ")} |`);
  }
}

export async function modelWithoutFixes(): Promise<void> {
  console.log("\n| Taken out | Caught in story |\n|---|--:|");
  for (const [name, store, file, from, to] of FIXES) {
    const root = Deno.makeTempDirSync();
    await shell(
      `cp -r deno.json deno.lock scripts src tests '${root}'; ln -s "$PWD/.tools" '${root}'`,
      ROOT,
    );
    const source = Deno.readTextFileSync(`${root}/${file}`);
    if (!source.includes(from)) throw new Error(`${file} no longer has the fix for: ${name}`);
    Deno.writeTextFileSync(`${root}/${file}`, source.replace(from, to));
    const failure = await tell(root, `--start ${store} --steps ${store === "edge" ? 10_000 : 3000}`)
      .then(() => "", ({ message }) => message);
    if (failure && !/Story \d+:/.test(failure)) throw new Error(failure);
    console.log(`| ${name} | ${/Story (\d+):/.exec(failure)?.[1] ?? "**not caught**"} |`);
    Deno.removeSync(root, { recursive: true });
  }
}
