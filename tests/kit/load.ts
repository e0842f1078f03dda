import assert from "node:assert/strict";

/** Runs `work` while four clients keep asking each gate. Every answer must be the expected one. */
export async function underLoad(gates, held, expected, work) {
  let [done, rounds] = [false, 0];
  const clients = gates.flatMap((gate) => [gate, gate, gate, gate]).map(async (gate) => {
    for (; !done; rounds++) assert.deepEqual(await gate.statuses(...held), expected, gate.stderr);
  });
  await Promise.all([work().finally(() => done = true), ...clients]);
  assert.ok(rounds > clients.length);
}
