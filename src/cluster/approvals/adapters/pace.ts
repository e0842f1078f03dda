/**
 * Refusals of strangers take turns, so that a flood gets a small, fixed share of the manager: each
 * of its connections waits for an answer before it can ask again. Valid callers never wait here.
 * @module
 */
import type { Socket } from "node:net";
import { pause, SECOND } from "../../../platform/time.ts";

const REFUSALS_A_SECOND = 100;

/** About what all of a manager's connections need, with one refusal each. */
const LONGEST_WAIT = 5 * SECOND;

export class Pace {
  readonly #waiting = new WeakSet<Socket>();
  #nextTurn = 0;

  /** Whether a refusal is being held back on this connection. */
  holds(socket: Socket): boolean {
    return this.#waiting.has(socket);
  }

  /** Resolves when the refusal may be sent, which is at once if there has been none lately. */
  async turn(socket: Socket): Promise<void> {
    const now = performance.now();
    const wait = Math.min(Math.max(this.#nextTurn - now, 0), LONGEST_WAIT);
    this.#nextTurn = now + wait + SECOND / REFUSALS_A_SECOND;
    if (wait === 0) return;
    this.#waiting.add(socket);
    await pause(wait);
    this.#waiting.delete(socket);
  }
}
