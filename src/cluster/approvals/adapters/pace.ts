/**
 * Refusals of strangers are spaced out, so that a flood gets a small, fixed share of the manager:
 * each of its connections waits for an answer before it can ask again. Valid callers never wait here.
 * @module
 */
import type { Socket } from "node:net";
import { pause, SECOND } from "../../../platform/time.ts";

const REFUSALS_A_SECOND = 100;

/** This is about as long as it takes to refuse each of a manager's connections once. */
const LONGEST_WAIT = 5 * SECOND;

export class Pace {
  readonly #waiting = new WeakSet<Socket>();
  #nextRefusalAt = 0;

  /** Whether a refusal is being held back on this connection. */
  isDelaying(socket: Socket): boolean {
    return this.#waiting.has(socket);
  }

  /** Resolves when the refusal may be sent, which is at once if there has been none lately. */
  async delayRefusal(socket: Socket): Promise<void> {
    const now = performance.now();
    const wait = Math.min(Math.max(this.#nextRefusalAt - now, 0), LONGEST_WAIT);
    this.#nextRefusalAt = now + wait + SECOND / REFUSALS_A_SECOND;
    if (wait === 0) return;
    this.#waiting.add(socket);
    await pause(wait);
    this.#waiting.delete(socket);
  }
}
