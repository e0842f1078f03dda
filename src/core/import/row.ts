/** One row of `import keys`. @module */
import * as v from "valibot";
import { Label, readBy, record } from "../../platform/fields.ts";
import { formatInstant, NEVER, SECOND } from "../../platform/time.ts";
import { Expires, Rate, Scopes, Subject } from "../credentials/fields.ts";
import { claimOfHash, LONGEST_TOKEN, parseToken, SHORTEST_TOKEN } from "../credentials/token.ts";

const Token = v.pipe(
  v.string("must be text"),
  v.trim(),
  v.minLength(
    SHORTEST_TOKEN,
    `is too short to be safe: an API key needs ${SHORTEST_TOKEN} characters`,
  ),
  readBy(parseToken, `must be up to ${LONGEST_TOKEN} ASCII characters without spaces`),
  v.check(({ scheme }) => scheme === "imported", "is a Peppermill or QingLong token"),
);

const Sha256 = readBy((text) => {
  // Databases print a binary column with a prefix: \x, doubled by PostgreSQL's COPY, or 0x.
  const hex = /^(?:\\{1,2}x|0x)?([0-9a-f]{64})$/i.exec(text)?.[1];
  if (hex) return claimOfHash(hex.toLowerCase());
  if (!/^[\w+/-]{43}=?$/.test(text)) return undefined;
  return claimOfHash(Uint8Array.fromBase64(text.replaceAll("-", "+").replaceAll("_", "/")).toHex());
}, "must be a SHA-256 in hex, base64 or base64url");

/** Databases export times as seconds or milliseconds since 1970, and no time as NULL. */
function asExpiry(value: unknown): unknown {
  const text = typeof value === "number" ? `${value}` : value;
  if (typeof text !== "string") return text;
  if (/^(|null|\\N)$/i.test(text)) return "never";
  if (/^\d{10}$/.test(text)) return formatInstant(+text * SECOND);
  return /^\d{13}$/.test(text) ? formatInstant(+text) : text;
}

const asList = (value: unknown): unknown =>
  typeof value === "string" ? value.match(/[^\s,;]+/g) ?? [] : value;

const withLowerCaseType = (subject: string): string =>
  subject.replace(/^\w+:/, (type) => type.toLowerCase());

export const Row = v.pipe(
  record({
    subject: v.pipe(v.string("must be text"), v.transform(withLowerCaseType), Subject),
    key: v.nullish(Token),
    sha256: v.nullish(Sha256),
    name: v.nullish(v.union([v.literal(""), Label])),
    scopes: v.nullish(v.pipe(v.unknown(), v.transform(asList), Scopes), []),
    rate: v.nullish(Rate),
    expires: v.nullish(v.pipe(v.unknown(), v.transform(asExpiry), Expires)),
  }),
  v.check(({ key, sha256 }) => !key !== !sha256, "must have either a key or a sha256"),
  v.transform((row) => ({
    claim: (row.key ?? row.sha256)!,
    subject: row.subject,
    scopes: row.scopes,
    name: row.name || null,
    rate: row.rate ?? null,
    // A token that never expired must not start to, or its client would stop a year on.
    expires: row.expires ?? { at: NEVER },
  })),
);

export type Row = v.InferOutput<typeof Row>;

export function expiryOf({ expires }: Row, now: number): number {
  return "at" in expires ? expires.at : now + expires.after;
}
