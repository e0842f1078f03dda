// Runs stories until there have been so many steps, and prints what was done as JSON.
//
//   --steps N    --seed N, of the first story    --length N, of each story
//   --start edge | cluster | either: `either` starts on the edge and may move
//   --through executables | process
import { parseArgs } from "node:util";
import { startServer } from "./place.ts";
import { Story } from "./story.ts";

const defaults = { steps: "1000", seed: "1", length: "250", start: "edge", through: "process" };
const { values } = parseArgs({
  args: Deno.args,
  options: Object.fromEntries(
    Object.entries(defaults).map(([name, value]) => [name, { type: "string", default: value }]),
  ),
});

const Place = values.through === "process"
  ? (await import("./in_process.ts")).InProcess
  : (await import("./executables.ts")).Executables;
await using server = values.start === "edge" ? undefined : await startServer();
const tally = { stories: 0, steps: { edge: 0, cluster: 0 }, verdicts: 0, succeeded: {} };
const MOST_FAILURES = 5;
let failures = 0;
const began = performance.now();
for (
  let left;
  (left = values.steps - tally.steps.edge - tally.steps.cluster) > 0;
  tally.stories++
) {
  const place = new Place(server);
  try {
    if (values.start === "cluster") await place.becomeCluster();
    await new Story(place, +values.seed + tally.stories).tell(
      Math.min(+values.length, left),
      tally,
    );
  } catch (error) {
    console.error(error.message, error.cause?.stack ?? "");
    if (++failures === MOST_FAILURES) break;
  } finally {
    await place.close();
  }
}
console.log(JSON.stringify({ ...tally, seconds: Math.round((performance.now() - began) / 1000) }));
Deno.exitCode = failures;
