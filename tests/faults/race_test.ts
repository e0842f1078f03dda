import assert from "node:assert/strict";
import { jsonLines, range, testWith } from "../kit/process.ts";
import { checkAfter, copyOf, SCENARIOS, setUp } from "./scenarios.ts";

/** Starts 8 processes at once, and returns the runs that changed something and the others. */
async function race(home, lineOf, stdin) {
  const runs = await Promise.all(range(8).map((i) => home.run(`${lineOf(i)} --json`, stdin)));
  const won = ({ stdout }) => jsonLines(stdout)[0]?.status === "created";
  return [runs.filter(won), runs.filter((run) => !won(run))];
}

for (const name of Object.keys(SCENARIOS)) {
  testWith(
    ["faketime"],
    `of 8 processes that race to ${name}, one does it and the rest replay`,
    async () => {
      const story = await setUp(name);
      const home = await copyOf(story);
      const [winners, others] = await race(home, () => story.line, story.stdin);
      assert.equal(winners.length, 1);
      for (const { code, stderr } of others) assert.equal(code, 0, stderr);
      await checkAfter(home, story, winners[0]);
    },
  );
}

for (const [name, option] of [["key rotate", " --expect-generation 1"], ["rollover start", ""]]) {
  testWith(["faketime"], `of 8 different mutations that race to ${name}, one wins`, async () => {
    const story = await setUp(name);
    const home = await copyOf(story);
    const [winners, others] = await race(home, (i) => `${story.line}${i}${option}`);
    assert.equal(winners.length, 1);
    for (const { code, stderr } of others) assert.ok(code === 0 || code === 3, stderr);
    const { mutationId } = JSON.parse(winners[0].stdout);
    await checkAfter(
      home,
      { ...story, line: story.line.replace(/m$/, mutationId) + option },
      winners[0],
    );
  });
}
