import { testWith } from "../kit/process.ts";
import { sweep } from "./harness.ts";
import { SCENARIOS, setUp } from "./scenarios.ts";

/** SQLite answers a failure in the middle of a run of page writes as it does one near either end. */
function atTheEnds({ call, file }, i, all) {
  const around = [all[i - 2], all[i - 1], all[i + 1], all[i + 2]];
  return call !== "pwrite64" || !around.every((one) => one?.call === call && one.file === file);
}

for (const name of Object.keys(SCENARIOS)) {
  testWith(["strace", "faketime"], `${name} survives an EIO at each step`, async (t) => {
    const count = await sweep(await setUp(name), "error=EIO", atTheEnds);
    console.log(`${t.name}: ${count} points`);
  });
}
