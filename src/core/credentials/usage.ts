import { explain, type PeppermillError } from "../../platform/errors.ts";
import { HOUR, SECOND } from "../../platform/time.ts";
import { EARLIEST } from "../ledger/clock.ts";

export const PAGE_SLOTS = 1024;

/** A credential's use is written once in this time at most, so a recorded time may be this old. */
export const PRECISION = HOUR;
const DELAY = 5 * SECOND;

/** The wait for a lock in the usage folder. It is short, because a gate that stops waits too. */
export const USAGE_PATIENCE = SECOND;

/** Records `now` for the used offsets of each page of slots. */
export type UsageWriter = (
  pages: Iterable<[number, number[]]>,
  now: number,
) => void | Promise<void>;

/** The state of each slot within the present hour. */
const [UNUSED, PENDING, WRITTEN] = [0, 1, 2];

/** Notes uses in one byte a credential, and writes them later. It cannot fail a verification. */
export class UsageRecorder implements AsyncDisposable {
  readonly #write: UsageWriter;
  readonly #readStore: () => Promise<unknown>;
  readonly #onError: (error: PeppermillError) => void;
  #states = new Uint8Array(0);
  #pendingPages = new Set<number>();
  #since = -Infinity;
  #lastUse = 0;
  #timer?: ReturnType<typeof setTimeout>;
  #writing = Promise.resolve();

  /** `readStore` runs before each write, so that a restore is noticed in time to `forget`. */
  constructor(
    write: UsageWriter,
    readStore: () => Promise<unknown>,
    onError: (error: PeppermillError) => void,
  ) {
    this.#readStore = readStore;
    this.#write = write;
    this.#onError = onError;
  }

  note(slot: number, now: number): void {
    if (Math.abs(now - this.#since) > PRECISION) this.#startPeriod(now);
    if (slot >= this.#states.length) this.#grow(slot);
    if (this.#states[slot] !== UNUSED) return;
    this.#states[slot] = PENDING;
    this.#lastUse = now;
    this.#pendingPages.add(Math.floor(slot / PAGE_SLOTS));
    this.#timer ??= setTimeout(() => this.#flush(), DELAY);
  }

  /** Drops the uses that are not written yet. */
  forget(): void {
    this.#states.fill(UNUSED);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#flush();
  }

  /** One write at a time, however slow the store is. */
  #flush(): Promise<void> {
    return this.#writing = this.#writing.then(() => this.#writePending());
  }

  async #writePending(): Promise<void> {
    clearTimeout(this.#timer);
    const pages = this.#pendingPages;
    this.#timer = undefined;
    this.#pendingPages = new Set();
    try {
      // A time from a clock that has not been set would erase a true one.
      if (pages.size === 0 || this.#lastUse < EARLIEST) return this.forget();
      await this.#readStore();
      await this.#write(this.#takePending(pages), this.#lastUse);
    } catch (error) {
      // The next use of each credential tries again.
      this.forget();
      this.#pendingPages.clear();
      this.#onError(explain(error));
    }
  }

  *#takePending(pages: Set<number>): Generator<[number, number[]]> {
    for (const page of pages) {
      const states = this.#states.subarray(page * PAGE_SLOTS, (page + 1) * PAGE_SLOTS);
      const offsets: number[] = [];
      for (let at = states.indexOf(PENDING); at >= 0; at = states.indexOf(PENDING, at + 1)) {
        states[at] = WRITTEN;
        offsets.push(at);
      }
      yield [page, offsets];
    }
  }

  #startPeriod(now: number): void {
    this.#since = now;
    this.#states.forEach((state, slot, all) => all[slot] = state === PENDING ? PENDING : UNUSED);
  }

  #grow(slot: number): void {
    const size = Math.ceil(slot * 1.1 / PAGE_SLOTS + 1) * PAGE_SLOTS;
    this.#states = new Uint8Array(this.#states.buffer.transferToFixedLength(size));
  }
}
