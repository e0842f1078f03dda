import { parseDuration } from "../../platform/time.ts";

const PAGE_SLOTS = 1024;
const TICK = 10;

/**
 * Exact rate limits. A credential's window opens with its first request and admits the rate's
 * count, no more and no fewer. Memory is 8 bytes a limited credential, whatever the traffic.
 */
export class RateLimiter {
  /** For each slot: the tick at which its window opened, and how many were admitted in it. */
  readonly #pages: Uint32Array[] = [];
  readonly #periods = Object.fromEntries(
    [..."smhd"].map((unit) => [unit, parseDuration(`1${unit}`)!]),
  );

  /** Counts a request. Returns 0 if it is admitted, or else the seconds until one will be. */
  charge(slot: number, rate: string, now: number = performance.now()): number {
    const page = this.#pages[Math.floor(slot / PAGE_SLOTS)] ??= new Uint32Array(PAGE_SLOTS * 2);
    const opened = slot % PAGE_SLOTS * 2, admitted = opened + 1;
    const tick = Math.floor(now / TICK);
    const left = this.#periods[rate.at(-1)!] - ((tick - page[opened]) >>> 0) * TICK;
    if (page[admitted] === 0 || left <= 0) {
      page[opened] = tick;
      page[admitted] = 0;
    }
    if (page[admitted] >= parseInt(rate)) return Math.ceil(left / 1000);
    page[admitted]++;
    return 0;
  }
}
