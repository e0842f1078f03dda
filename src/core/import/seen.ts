/** The tokens that an import has met and not stored, in so little memory that millions fit. @module */
import crc32 from "crc-32";
import type { Grant } from "../credentials/credential.ts";

/** The fields that bear on access, in which two rows for one token must agree. */
export const TERMS = ["subject", "set of scopes", "rate", "expiry"] as const;

/** A checksum of each of `TERMS`. They serve to report a contradiction, and never grant access. */
export type Terms = ArrayLike<number>;

export function termsOf(
  { subject, scopes, rate }: Pick<Grant, "subject" | "scopes" | "rate">,
  expiresAt: number,
): Terms {
  return [subject, scopes.join(), rate ?? "", `${expiresAt}`].map((text) => crc32.str(text));
}

/** A bucket holds a 1 if it is taken, then the two halves of a lookup ID, and then the terms. */
const BUCKET = 3 + TERMS.length;

/** A hash table with open addressing. Lookup IDs are hashes already, so they spread evenly. */
export class Seen {
  #cells = new Int32Array(1024 * BUCKET);
  #size = 0;

  get(lookupId: string): Terms | undefined {
    const at = this.#find(...halves(lookupId));
    return this.#cells[at] ? this.#cells.slice(at + 3, at + BUCKET) : undefined;
  }

  add(lookupId: string, terms: Terms): void {
    if (++this.#size * BUCKET > 0.75 * this.#cells.length) this.#grow();
    const [high, low] = halves(lookupId);
    const at = this.#find(high, low);
    this.#cells.set([1, high, low], at);
    this.#cells.set(terms, at + 3);
  }

  /** Where this lookup ID is, or else the free bucket where it belongs. */
  #find(high: number, low: number): number {
    const cells = this.#cells;
    let at = ((high ^ low) >>> 0) % (cells.length / BUCKET) * BUCKET;
    while (cells[at] && (cells[at + 1] !== high || cells[at + 2] !== low)) {
      at = (at + BUCKET) % cells.length;
    }
    return at;
  }

  #grow(): void {
    const old = this.#cells;
    this.#cells = new Int32Array(2 * old.length);
    for (let at = 0; at < old.length; at += BUCKET) {
      if (old[at]) {
        this.#cells.set(old.subarray(at, at + BUCKET), this.#find(old[at + 1], old[at + 2]));
      }
    }
  }
}

/** An imported token's lookup ID is `#` and 16 hexadecimal digits. */
function halves(lookupId: string): [number, number] {
  return [parseInt(lookupId.slice(1, 9), 16) | 0, parseInt(lookupId.slice(9), 16) | 0];
}
