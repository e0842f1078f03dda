/** Schemas for the plain values that come from outside. No message echoes the value. @module */
import * as v from "valibot";
import { PeppermillError } from "./errors.ts";
import { parseDuration, parseInstant } from "./time.ts";

/** A schema that reads text into `T`. */
export type Field<T> = v.GenericSchema<string, T>;

export function matching(pattern: RegExp, message: string): Field<string> {
  return v.pipe(v.string(message), v.regex(pattern, message));
}

/** A field from a function that returns undefined for what it cannot read. */
export function readBy<T>(read: (text: string) => T | undefined, message: string): Field<T> {
  return v.pipe(
    v.string(message),
    v.rawTransform(({ dataset, addIssue, NEVER }) => {
      const value = read(dataset.value);
      if (value !== undefined) return value;
      addIssue({ message });
      return NEVER;
    }),
  );
}

/** A whole number, as text or as a program gives it. */
export function count(least: number, most: number): Field<number> {
  const digits = readBy(
    (text) => /^\d+$/.test(text) && +text >= least && +text <= most ? +text : undefined,
    `must be a whole number from ${least} to ${most}`,
  );
  const asDigits = (value: unknown) => typeof value === "number" ? `${value}` : value as string;
  return v.pipe(v.any(), v.transform(asDigits), digits);
}

/** As `count`, for a format in which text will not do. */
export function wholeNumber(least: number, most: number): v.GenericSchema<number> {
  const message = `must be a whole number from ${least} to ${most}`;
  return v.pipe(
    v.number(message),
    v.check((n) => Number.isInteger(n) && n >= least && n <= most, message),
  );
}

/** Checks text as `field` does, and leaves it as it was written. */
export function asText<T>(field: Field<T>): Field<string> {
  return v.pipe(
    v.string("must be text"),
    v.check(
      (text) => v.is(field, text),
      ({ input }) => v.safeParse(field, input).issues![0].message,
    ),
  );
}

export function oneOf<const T extends string>(values: readonly T[]): Field<T> {
  const message = `must be one of ${values.join(", ")}`;
  return v.picklist(values, message) as Field<T>;
}

/** An object with these entries and no others. */
export function record<Entries extends v.ObjectEntries>(
  entries: Entries,
): v.StrictObjectSchema<Entries, v.ErrorMessage<v.StrictObjectIssue>> {
  return v.strictObject(entries, ({ expected }) => {
    if (expected === "Object") return "must be an object";
    return expected === "never"
      ? `is not one of the fields ${Object.keys(entries).join(", ")}`
      : "is required";
  });
}

/** Refuses a token given where something that is stored or printed belongs. */
export function notSecret(field: Field<string>): Field<string> {
  return v.pipe(field, v.check((text) => redact(text) === text, "must not be a token"));
}

/** `text` without anything that looks like a token. */
export function redact(text: string): string {
  return text.replace(/(pmill|ql3c)_[\w.:-]{45,}/g, "$1_…");
}

/** What the user typed, unless it is long enough to be a secret in the wrong place. */
export function shorten(text: string): string {
  return text.length < 20 ? text : `${text.slice(0, 6)}…`;
}

/** The ID of a credential, pepper or rollover. Safe as a file name and in a shell line. */
export const Id: Field<string> = matching(
  /^[A-Za-z0-9][\w.:-]{0,63}$/,
  "must be an ID of up to 64 letters, digits and . _ : -",
);
/** A name that Kubernetes takes for any object, and as a label's value. */
export const DnsLabel: Field<string> = matching(
  /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/,
  "must be up to 63 lower-case letters, digits and inner hyphens",
);
export const Path: Field<string> = matching(/^[^\p{Cc}]{1,4096}$/u, "must be a path");
export const MutationId: Field<string> = notSecret(matching(
  /^[A-Za-z0-9][\w.:-]{0,127}$/,
  "must be up to 128 letters, digits and . _ : -, starting with a letter or digit",
));
/** Text for people: no control characters, and nothing that reorders a terminal's line. */
export const Label: Field<string> = notSecret(matching(
  /^[^\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]{1,200}$/u,
  "must be 1 to 200 characters on one line, with no control characters",
));
/** An OpenID provider's issuer, which assertions must repeat to the letter. */
export const Issuer: Field<string> = v.pipe(
  v.string("must be a URL"),
  v.check(
    (text) =>
      /^https:\/\/[^?#@]+$/.test(text) && [text, `${text}/`].includes(URL.parse(text)?.href ?? ""),
    "must be an https URL in its canonical form, with no query",
  ),
);
export const Digest: Field<string> = readBy(
  (text) => /^[0-9a-f]{64}$/i.test(text) ? text.toLowerCase() : undefined,
  "must be 64 hexadecimal digits",
);
export const Duration: Field<number> = readBy(
  parseDuration,
  "must be a duration such as 90d or 12h (units s, m, h, d, w, y; 100y at most)",
);
export const Instant: Field<number> = readBy(
  parseInstant,
  "must be an RFC 3339 instant such as 2030-01-31T12:00:00Z, or a date such as 2030-01-31",
);

/** Parses `input`, or throws `invalid_input` naming `place` and the field at fault. */
export function parse<T>(schema: v.GenericSchema<unknown, T>, input: unknown, place: string): T {
  const { success, output, issues } = v.safeParse(schema, input, { abortEarly: true });
  if (success) return output;
  // An unknown field's name is outside text too, and may be a token in the wrong place.
  const path = v.getDotPath(issues[0])?.replace(/[^.]{20,}/g, "a long name");
  throw new PeppermillError(
    "invalid_input",
    `${path ? `${place}: ${path}` : place} ${issues[0].message}.`,
  );
}
