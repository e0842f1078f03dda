// Random sequences of all that an operator can do, compared after every step with tests/model.
import assert from "node:assert/strict";
import { ROOT } from "../../scripts/lib/task.ts";
import { STEPS } from "../model/steps.ts";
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
    const tallies = [
      await tell("--steps 2500"),
      await tell("--steps 1500 --length 500 --start either"),
    ];
    const taken = new Set(tallies.flatMap(({ succeeded }) => Object.keys(succeeded)));
    assert.deepEqual([...new Set(Object.keys(STEPS)).difference(taken)], []);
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
