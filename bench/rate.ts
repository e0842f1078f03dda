/** How often `call` completes in a second, with `width` calls in flight, after a warm-up. */
export async function callsPerSecond(
  call: (i: number, lane: number) => Promise<void>,
  width: number,
  seconds: number,
): Promise<number> {
  let calls = 0;
  async function runFor(seconds: number): Promise<number> {
    const [before, start] = [calls, performance.now()];
    await Promise.all(Array.from({ length: width }, async (_, lane) => {
      while (performance.now() - start < seconds * 1000) await call(calls++, lane);
    }));
    return (calls - before) / (performance.now() - start) * 1000;
  }
  await runFor(1);
  return runFor(seconds);
}
