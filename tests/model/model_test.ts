// Random sequences of all that an operator can do, compared after every step with tests/model.
import assert from "node:assert/strict";
import { ROOT } from "../../scripts/lib/task.ts";
import { STEPS } from "./steps.ts";
import { exec, testWith } from "../kit/process.ts";

async function tell(options) {
  const argv = [
    Deno.execPath(),
    "run",
    "-A",
    "--no-check",
    "tests/model/run.ts",
    ...options.split(" "),
  ];
  const { code, stdout, stderr } = await exec(argv, { cwd: ROOT });
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

const NEEDS = ["postgres", "faketime", "strace"];

testWith(
  NEEDS,
  "every verdict is the model's after every step, on the edge and on a cluster",
  async () => {
    const untaken = new Set(Object.keys(STEPS));
    const take = async (options) =>
      Object.keys((await tell(options)).succeeded).forEach((name) => untaken.delete(name));
    await take("--steps 2500");
    await take("--steps 1500 --length 500 --start either");
    // Where a kill lands depends on timing, so a rare step may need a few more stories.
    for (let seed = 100; untaken.size > 0 && seed < 110; seed++) {
      await take(`--steps 250 --seed ${seed} --start cluster`);
    }
    assert.deepEqual([...untaken], []);
  },
);

testWith(
  NEEDS,
  "the same holds through the executables, with a real gate and real kills",
  async () => {
    await tell("--through executables --steps 120");
    await tell("--through executables --steps 60 --start cluster");
  },
);
