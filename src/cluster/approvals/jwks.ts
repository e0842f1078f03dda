/** Turning a provider's published keys into the next keyset, for somebody to review. @module */
import * as v from "valibot";
import { explain, PeppermillError } from "../../platform/errors.ts";
import { parse } from "../../platform/fields.ts";
import { canonical } from "../../platform/json.ts";
import { Keyset, MOST_KEYS, PublicKey, requireSuccession } from "./keyset.ts";

export const Jwks = v.object(
  { keys: v.array(v.record(v.string(), v.unknown(), "must be a key"), "must be a list") },
  "must be a JWKS: an object with `keys`",
);

/** For a key that names no algorithm. */
const USUAL = new Map<unknown, string>([["OKP", "EdDSA"], ["EC", "ES256"], ["RSA", "RS256"]]);

/** Keys that the provider no longer publishes are revoked. `notes` says what changed or was left out. */
export function nextKeyset(
  jwks: v.InferOutput<typeof Jwks>,
  previous: Keyset | undefined,
  settings: object,
): { keyset: Keyset; notes: string[] } {
  const notes: string[] = [];
  const keys = jwks.keys.flatMap((jwk, i) => {
    const {
      kty,
      kid,
      alg = USUAL.get(kty),
      crv,
      x,
      y,
      n,
      e,
      use = "sig",
      key_ops: operations = ["verify"],
    } = jwk;
    const place = `Key ${v.is(v.string(), kid) ? kid.slice(0, 128) : i + 1} is left out`;
    try {
      parse(
        v.literal("sig", "is not for signatures"),
        `${operations}`.includes("verify") ? use : null,
        `${place}: it`,
      );
      const key = parse(
        PublicKey,
        JSON.parse(JSON.stringify({ kty, kid, alg, crv, x, y, n, e })),
        place,
      );
      parse(v.literal(false, "was revoked"), !!previous?.revoked.includes(key.kid), `${place}: it`);
      if (!previous?.keys.some((old) => old.kid === key.kid)) {
        notes.push(`Key ${key.kid} is added, for ${key.alg}.`);
      }
      return [key];
    } catch (error) {
      notes.push(explain(error).message);
      return [];
    }
  });
  if (keys.length === 0) {
    const message = ["The JWKS has no key that can be used.", ...notes.slice(0, MOST_KEYS)];
    throw new PeppermillError("invalid_input", message.join(" "));
  }
  const gone = previous?.keys.filter((old) => !keys.some(({ kid }) => kid === old.kid)) ?? [];
  notes.push(...gone.map(({ kid }) => `Key ${kid} is revoked.`));
  const revoked = [...previous?.revoked ?? [], ...gone.map(({ kid }) => kid)];
  const keyset = parse(
    Keyset,
    { generation: 1, ...previous, ...settings, keys, revoked },
    "The keyset",
  );
  if (!previous) return { keyset, notes };
  if (canonical(keyset) === canonical(previous)) notes.push("Nothing changes.");
  else keyset.generation++;
  requireSuccession(previous, keyset);
  return { keyset, notes };
}
