import assert from "node:assert/strict";
import { Verifier } from "../../src/core/credentials/verify.ts";
import { range, sleep, until } from "../kit/process.ts";
import { UNKNOWN } from "../kit/tokens.ts";

Deno.test("behind a store that does not answer, a bounded number wait and the rest are refused at once", async () => {
  const { promise: answer, resolve } = Promise.withResolvers();
  const verifier = new Verifier(() => answer, { path: "keyring", read() {} });
  const outcomes = {};
  const submit = () =>
    verifier.submit(UNKNOWN, ({ outcome }) => outcomes[outcome] = (outcomes[outcome] ?? 0) + 1);
  for (const _ of range(4)) {
    submit();
    await sleep(5);
  }
  range(10_000).forEach(submit);
  assert.deepEqual(outcomes, { unavailable: 10_001 - 4096 });
  resolve({ now: 0, lastEventAt: 0, keys: [], found: [] });
  await until(() => outcomes.unknown === 4099);
});
