/** The IDs of one import's credentials: its prefix, and a count from 1 without gaps. @module */
import { newId } from "../../platform/ids.ts";

/** The schema knows this length too. */
export const PREFIX_LENGTH = 11;

/** Five digits in this base count past the most rows that an import may have. */
const [DIGITS, BASE] = [5, 36];

/** A later import's prefix sorts after an earlier one's. */
export function newPrefix(): string {
  return newId().slice(0, PREFIX_LENGTH);
}

export function idOf(prefix: string, number: number): string {
  return prefix + number.toString(BASE).padStart(DIGITS, "0");
}

export function numberOf(id: string): number {
  return parseInt(id.slice(PREFIX_LENGTH), BASE);
}

/** Sorts after every ID that has this prefix. */
export function endOf(prefix: string): string {
  return `${prefix}~`;
}
