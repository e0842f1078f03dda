/** A resident process witnesses time by itself, against the monotonic clock. @module */
import { HOUR } from "../../platform/time.ts";
import { advance, better, type Clock, clockOf, type Witness } from "../ledger/clock.ts";

/** A small step of the clock is believed, so many of them must not add up quickly. */
export const HEARTBEAT_EVERY = HOUR;

/** What a store says of the time. */
export interface Reading {
  now: number;
  lastEventAt: number | null;
  stored?: Witness;
  heartbeat?: Witness;
}

export class Watch {
  #own?: Witness;
  #ownAt = 0;

  clockOf({ now, lastEventAt, stored, heartbeat }: Reading): Clock {
    const clock = clockOf(now, lastEventAt, stored, heartbeat);
    // A restored store counts confirmations from further back, and its next one must still count.
    if (this.#own && this.#own.confirmations > clock.witness.confirmations) {
      this.#own = { ...this.#own, confirmations: clock.witness.confirmations };
    }
    const elapsed = Math.floor(performance.now() - this.#ownAt);
    if (this.#own) clock.witness = better(clock.witness, advance(this.#own, now, elapsed));
    const confirmed = clock.witness.confirmations !== this.#own?.confirmations;
    // Without a stored record any reading is believed, and so is nothing to build on.
    if (stored && (confirmed || elapsed >= HEARTBEAT_EVERY)) {
      [this.#own, this.#ownAt] = [clock.witness, performance.now()];
    }
    return clock;
  }
}
