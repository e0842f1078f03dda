/** The keys that an import has met and not stored, in so little memory that millions fit. @module */
import crc32 from "crc-32";
import type { Grant } from "../credentials/credential.ts";

/** The fields that bear on access, in which two rows for one key must agree. */
export const TERMS = ["subject", "set of scopes", "rate", "expiry"] as const;

/** A checksum of each of `TERMS`. They serve to report a contradiction, and never grant access. */
export type Terms = ArrayLike<number>;

export function termsOf(
  { subject, scopes, rate }: Pick<Grant, "subject" | "scopes" | "rate">,
  expiresAt: number,
): Terms {
  return [subject, scopes.join(), rate ?? "", `${expiresAt}`].map((text) => crc32.str(text));
}

/** A slot holds a mark that it is taken, the two halves of a locator, and the terms. */
const SLOT = 3 + TERMS.length;

/** A hash table with open addressing. Locators are hashes already, so they spread evenly. */
export class Seen {
  #slots = new Int32Array(1024 * SLOT);
  #size = 0;

  get(lookupId: string): Terms | undefined {
    const at = this.#find(...halves(lookupId));
    return this.#slots[at] ? this.#slots.slice(at + 3, at + SLOT) : undefined;
  }

  add(lookupId: string, terms: Terms): void {
    if (++this.#size * SLOT > 0.75 * this.#slots.length) this.#grow();
    const [high, low] = halves(lookupId);
    const at = this.#find(high, low);
    this.#slots.set([1, high, low], at);
    this.#slots.set(terms, at + 3);
  }

  /** Where this locator is, or else the free slot where it belongs. */
  #find(high: number, low: number): number {
    const slots = this.#slots;
    let at = ((high ^ low) >>> 0) % (slots.length / SLOT) * SLOT;
    while (slots[at] && (slots[at + 1] !== high || slots[at + 2] !== low)) {
      at = (at + SLOT) % slots.length;
    }
    return at;
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Int32Array(2 * old.length);
    for (let at = 0; at < old.length; at += SLOT) {
      if (old[at]) {
        this.#slots.set(old.subarray(at, at + SLOT), this.#find(old[at + 1], old[at + 2]));
      }
    }
  }
}

/** A locator is `#` and 16 hexadecimal digits. */
function halves(lookupId: string): [number, number] {
  return [parseInt(lookupId.slice(1, 9), 16) | 0, parseInt(lookupId.slice(9), 16) | 0];
}
