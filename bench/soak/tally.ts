import { until } from "../../scripts/lib/process.ts";

/** What one case of the soak counts. */
export class Tally {
  requests = 0;
  checks = 0;
  faults = 0;
  /** In milliseconds. */
  slowestRecovery = 0;
  /** After each minute, in MiB. */
  memory: number[] = [];
  /** After each minute, in KiB. */
  disk: number[] = [];

  expect(status: number, ...allowed: number[]): void {
    if (!allowed.includes(status)) throw new Error(`The answer was ${status}, not ${allowed}.`);
    this.checks++;
  }

  /** Counts a fault that has just ended, and times the wait for the first 200 after it. */
  async recover(status: () => Promise<number>): Promise<void> {
    const ended = performance.now();
    await until(async () => await status() === 200);
    this.slowestRecovery = Math.max(this.slowestRecovery, performance.now() - ended);
    this.faults++;
  }
}

/** The status of the answer, or zero if none came. */
export async function statusOf(
  url: string,
  init: RequestInit & { client?: Deno.HttpClient },
): Promise<number> {
  const signal = AbortSignal.timeout(10_000);
  const answer = await fetch(url, { ...init, signal }).catch(() => undefined);
  await answer?.text();
  return answer?.status ?? 0;
}
