import canonicalize from "canonicalize";
import type * as v from "valibot";
import { digest } from "./digest.ts";
import { PeppermillError } from "./errors.ts";
import { parse } from "./fields.ts";

/** RFC 8785: the same value always gives the same text. */
export function canonical(value: object): string {
  try {
    return canonicalize(value)!;
  } catch {
    throw new PeppermillError(
      "invalid_input",
      "The JSON is too deep, or holds text that is not Unicode.",
    );
  }
}

export function digestOf(domain: string, value: object): string {
  return digest(domain, canonical(value));
}

/** Parses a JSON document. No error quotes it. */
export function parseJson<T>(
  schema: v.GenericSchema<unknown, T>,
  bytes: Uint8Array,
  place: string,
): T {
  if (bytes.length === 0) throw new PeppermillError("invalid_input", `${place} is empty.`);
  let value: unknown;
  try {
    value = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch (error) {
    const where = /line \d+ column \d+/.exec((error as Error).message);
    throw new PeppermillError(
      "invalid_input",
      `${place} is not JSON in UTF-8${where ? `, at ${where}` : ""}.`,
    );
  }
  return parse(schema, value, place);
}
