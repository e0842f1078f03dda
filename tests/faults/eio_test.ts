import { testWith } from "../kit/process.ts";
import { sweep } from "./harness.ts";
import { SCENARIOS, setUp } from "./scenarios.ts";

for (const name of Object.keys(SCENARIOS)) {
  testWith(["strace", "faketime"], `${name} survives an EIO at every change`, async (t) => {
    const count = await sweep(await setUp(name), "error=EIO");
    console.log(`${t.name}: ${count} points`);
  });
}
