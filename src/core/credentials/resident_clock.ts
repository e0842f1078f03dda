/** A resident process witnesses time by itself, against the monotonic clock. @module */
import { HOUR } from "../../platform/time.ts";
import { advance, better, type Clock, clockOf, type Witness } from "../ledger/clock.ts";

/** Each heartbeat believes a small step of the clock, so frequent ones could add up to a jump. */
export const HEARTBEAT_EVERY = HOUR;

/** What a store says of the time. */
export interface Reading {
  now: number;
  lastEventAt: number | null;
  stored?: Witness;
  heartbeat?: Witness;
}

export class ResidentClock {
  /** The process's own record, and the monotonic time at which it was taken. */
  #own?: Witness;
  #ownAt = 0;

  clockOf({ now, lastEventAt, stored, heartbeat }: Reading): Clock {
    const clock = clockOf(now, lastEventAt, stored, heartbeat);
    // A restore can lower the count of confirmations. Ours follows, or it would outrank the next one.
    if (this.#own && this.#own.confirmations > clock.witness.confirmations) {
      this.#own = { ...this.#own, confirmations: clock.witness.confirmations };
    }
    const elapsed = Math.floor(performance.now() - this.#ownAt);
    if (this.#own) clock.witness = better(clock.witness, advance(this.#own, now, elapsed));
    const confirmed = clock.witness.confirmations !== this.#own?.confirmations;
    // Without a stored record any reading of the clock is believed, so it is not taken as evidence.
    if (stored && (confirmed || elapsed >= HEARTBEAT_EVERY)) {
      this.#own = clock.witness;
      this.#ownAt = performance.now();
    }
    return clock;
  }
}
