/** Writing a resident process's lines without ever waiting for whoever reads them. @module */
import { SECOND, within } from "./time.ts";

/** Behind a reader that has stalled, this many lines wait. Later ones are dropped. */
const MOST_WAITING = 32;

const encoder = new TextEncoder();

export class LogStream implements AsyncDisposable {
  /** How many lines were lost to a reader that stalled or left, or to a full disk. */
  dropped = 0;
  readonly #stream: Pick<Deno.FsFile, "write">;
  #waiting = 0;
  #written = Promise.resolve();

  constructor(stream: Pick<Deno.FsFile, "write">) {
    this.#stream = stream;
  }

  write(line: string): void {
    if (this.#waiting === MOST_WAITING) return void this.dropped++;
    this.#waiting++;
    this.#written = this.#written.then(() => this.#send(encoder.encode(`${line}\n`)));
  }

  /** Gives the lines that still wait one second. */
  [Symbol.asyncDispose](): Promise<void> {
    return within(SECOND, this.#written, Error).catch(() => {});
  }

  async #send(bytes: Uint8Array): Promise<void> {
    try {
      while (bytes.length > 0) bytes = bytes.subarray(await this.#stream.write(bytes));
    } catch {
      this.dropped++;
    }
    this.#waiting--;
  }
}
