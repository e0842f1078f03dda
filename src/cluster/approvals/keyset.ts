/** A keyset: the reviewed statement of whose assertions a manager believes. @module */
import * as v from "valibot";
import { PeppermillError } from "../../platform/errors.ts";
import { Issuer, Label, matching, oneOf, record, wholeNumber } from "../../platform/fields.ts";
import { canonical } from "../../platform/json.ts";
import { parseDuration } from "../../platform/time.ts";
import { MANAGER_KINDS } from "./kinds.ts";

export const MOST_KEYS = 8;
export const LARGEST_KEYSET = 64 * 1024;

const base64url = (least: number, most: number, what: string) =>
  matching(new RegExp(`^[\\w-]{${least},${most}}$`), `must be ${what}, in base64url`);

const Coordinate = base64url(43, 43, "32 bytes");

/** 2048 bits take 342 characters, and then the first one must have its top bit set. */
const Modulus = v.pipe(
  base64url(342, 683, "2048 to 4096 bits"),
  v.check((n) => n.length > 342 || /^[g-z\d_-]/.test(n), "must be 2048 to 4096 bits"),
  v.check((n) => !/^A[A-P]/.test(n), "must not start with a zero byte"),
);

const KeyId = matching(/^[!-~]{1,128}$/, "must be 1 to 128 ASCII characters");

/** Public parts only, and each key with the one algorithm that it may be used with. */
export const PublicKey = v.variant("kty", [
  record({
    kty: v.literal("OKP"),
    kid: KeyId,
    alg: oneOf(["EdDSA", "Ed25519"]),
    crv: oneOf(["Ed25519"]),
    x: Coordinate,
  }),
  record({
    kty: v.literal("EC"),
    kid: KeyId,
    alg: oneOf(["ES256"]),
    crv: oneOf(["P-256"]),
    x: Coordinate,
    y: Coordinate,
  }),
  record({
    kty: v.literal("RSA"),
    kid: KeyId,
    alg: oneOf(["RS256", "PS256"]),
    n: Modulus,
    e: oneOf(["AQAB"]),
  }),
], "must be OKP, EC or RSA");

const period = (most: string) =>
  v.pipe(
    v.string("must be a duration"),
    v.check(
      (text) => (parseDuration(text) || Infinity) <= parseDuration(most)!,
      `must be a duration of up to ${most}`,
    ),
  );

const list = <T>(item: v.GenericSchema<unknown, T>, most: number) =>
  v.pipe(v.array(item, "must be a list"), v.maxLength(most, `must have ${most} entries at most`));

/** An assertion meets it with exactly that `acr`, and all of these `amr`. */
const Assurance = v.pipe(
  record({
    level: oneOf(["multi_factor", "hardware"]),
    acr: v.optional(Label),
    amr: v.optional(list(Label, 8), []),
  }),
  v.check(({ acr, amr }) => !!acr || amr.length > 0, "must name an acr, an amr or both"),
);

export const Keyset = v.pipe(
  record({
    authority: oneOf(MANAGER_KINDS),
    generation: wholeNumber(1, 1e9),
    issuer: Issuer,
    audience: Label,
    /** What shows that an assertion was made for this manager: its `typ`, or its audience alone. */
    purpose: oneOf(["typ", "audience"]),
    otherAudiences: v.optional(list(Label, 8), []),
    allowMissingTyp: v.optional(v.boolean("must be true or false"), false),
    lifetime: v.optional(period("24h"), "5m"),
    authenticationAge: v.optional(period("1h"), "5m"),
    assurance: v.pipe(list(Assurance, 16), v.nonEmpty("must not be empty")),
    keys: v.pipe(list(PublicKey, MOST_KEYS), v.nonEmpty("must not be empty")),
    revoked: v.optional(list(KeyId, 400), []),
  }),
  v.check(({ keys, revoked }) => {
    const ids = [...keys.map(({ kid }) => kid), ...revoked];
    return new Set(ids).size === ids.length;
  }, "names a key twice, or both uses and revokes it"),
  v.check(
    ({ purpose, allowMissingTyp }) => purpose === "audience" || !allowMissingTyp,
    "cannot do without the typ that is its purpose",
  ),
);

export type Keyset = v.InferOutput<typeof Keyset>;
export type PublicKey = v.InferOutput<typeof PublicKey>;

/** Refuses a keyset that is neither the pinned one nor a proper successor of it. */
export function requireSuccession(pinned: Keyset, next: Keyset): void {
  const problem = problemWith(pinned, next);
  if (!problem) return;
  throw new PeppermillError(
    "keyset_refused",
    `Generation ${next.generation} of the keyset ${problem}. Generation ${pinned.generation} is pinned.`,
    "Put the pinned keyset back, or make a later generation from it.",
  );
}

function problemWith(pinned: Keyset, next: Keyset): string | undefined {
  if (next.generation < pinned.generation) return "is a rollback";
  if (next.generation === pinned.generation) {
    return canonical(next) === canonical(pinned) ? undefined : "differs from the pinned one";
  }
  if (next.issuer !== pinned.issuer || next.audience !== pinned.audience) {
    return "has another issuer or audience";
  }
  const revived = pinned.revoked.find((kid) => !next.revoked.includes(kid));
  if (revived) return `no longer revokes key ${revived}`;
  const kept = next.keys.map(canonical);
  const dropped = pinned.keys.find((key) =>
    !kept.includes(canonical(key)) && !next.revoked.includes(key.kid)
  );
  return dropped && `drops or changes key ${dropped.kid} without revoking it`;
}
