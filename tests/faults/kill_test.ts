import { build } from "../kit/home.ts";
import { testWith } from "../kit/process.ts";
import { sweep } from "./harness.ts";
import { SCENARIOS, setUp } from "./scenarios.ts";

for (const name of Object.keys(SCENARIOS)) {
  testWith(["strace", "faketime"], `${name} survives a kill at every change`, async (t) => {
    const count = await sweep(await setUp(name), "signal=KILL");
    console.log(`${t.name}: ${count} points`);
  });
}

testWith(
  ["strace", "faketime"],
  "under a rollback journal too, after the command that the units run first",
  async () => {
    const story = await setUp("rollover complete", build({ sqlite: { journal: "rollback" } }));
    await sweep({ ...story, boot: "rollover list" }, "signal=KILL");
  },
);
