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

const [UNUSED, OWED, WRITTEN] = [0, 1, 2];

/** Notes uses in one byte a credential, and writes them later. It cannot fail a verification. */
export class UsageRecorder implements AsyncDisposable {
  readonly #write: UsageWriter;
  readonly #look: () => Promise<unknown>;
  readonly #onError: (error: PeppermillError) => void;
  #marks = new Uint8Array(0);
  #owedPages = new Set<number>();
  #since = -Infinity;
  #lastUse = 0;
  #timer?: ReturnType<typeof setTimeout>;
  #writing = Promise.resolve();

  /** `look` reads the store before each write, which notices a restore in time to `forget`. */
  constructor(
    write: UsageWriter,
    look: () => Promise<unknown>,
    onError: (error: PeppermillError) => void,
  ) {
    this.#look = look;
    this.#write = write;
    this.#onError = onError;
  }

  note(slot: number, now: number): void {
    if (Math.abs(now - this.#since) > PRECISION) this.#startPeriod(now);
    if (slot >= this.#marks.length) this.#grow(slot);
    if (this.#marks[slot] !== UNUSED) return;
    this.#marks[slot] = OWED;
    this.#lastUse = now;
    this.#owedPages.add(Math.floor(slot / PAGE_SLOTS));
    this.#timer ??= setTimeout(() => this.#flush(), DELAY);
  }

  /** Drops the uses that are not written yet. */
  forget(): void {
    this.#marks.fill(UNUSED);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#flush();
  }

  /** One write at a time, however slow the store is. */
  #flush(): Promise<void> {
    return this.#writing = this.#writing.then(() => this.#writeOwed());
  }

  async #writeOwed(): Promise<void> {
    clearTimeout(this.#timer);
    const pages = this.#owedPages;
    [this.#timer, this.#owedPages] = [undefined, new Set()];
    try {
      // A time from a clock that has not been set would erase a true one.
      if (pages.size === 0 || this.#lastUse < EARLIEST) return this.forget();
      await this.#look();
      await this.#write(this.#owed(pages), this.#lastUse);
    } catch (error) {
      // The next use of each credential tries again.
      this.forget();
      this.#owedPages.clear();
      this.#onError(explain(error));
    }
  }

  *#owed(pages: Set<number>): Generator<[number, number[]]> {
    for (const page of pages) {
      const marks = this.#marks.subarray(page * PAGE_SLOTS, (page + 1) * PAGE_SLOTS);
      const offsets: number[] = [];
      for (let at = -1; (at = marks.indexOf(OWED, at + 1)) >= 0; marks[at] = WRITTEN) {
        offsets.push(at);
      }
      yield [page, offsets];
    }
  }

  #startPeriod(now: number): void {
    this.#since = now;
    this.#marks.forEach((mark, slot, marks) => marks[slot] = mark === OWED ? OWED : UNUSED);
  }

  #grow(slot: number): void {
    const size = Math.ceil(slot * 1.1 / PAGE_SLOTS + 1) * PAGE_SLOTS;
    this.#marks = new Uint8Array(this.#marks.buffer.transferToFixedLength(size));
  }
}
