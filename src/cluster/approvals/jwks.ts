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

/** The algorithm of a key that names none. */
const USUAL = new Map<unknown, string>([["OKP", "EdDSA"], ["EC", "ES256"], ["RSA", "RS256"]]);

/** Keys that the provider no longer publishes are revoked. `notes` says what changed or was left out. */
export function nextKeyset(
  jwks: v.InferOutput<typeof Jwks>,
  previous: Keyset | undefined,
  settings: object,
): { keyset: Keyset; notes: string[] } {
  const notes: string[] = [];
  const keys: PublicKey[] = [];
  for (const [i, jwk] of jwks.keys.entries()) {
    const place = `Key ${typeof jwk.kid === "string" ? jwk.kid.slice(0, 128) : i + 1} is left out`;
    try {
      const key = usableKey(jwk, previous?.revoked ?? [], place);
      const isNew = !previous?.keys.some(({ kid }) => kid === key.kid);
      if (isNew) notes.push(`Key ${key.kid} is added, for ${key.alg}.`);
      keys.push(key);
    } catch (error) {
      notes.push(explain(error).message);
    }
  }
  if (keys.length === 0) {
    const message = ["The JWKS has no key that can be used.", ...notes.slice(0, MOST_KEYS)];
    throw new PeppermillError("invalid_input", message.join(" "));
  }
  const gone = previous?.keys.filter((old) => !keys.some(({ kid }) => kid === old.kid)) ?? [];
  notes.push(...gone.map(({ kid }) => `Key ${kid} is revoked.`));
  const revoked = [...previous?.revoked ?? [], ...gone.map(({ kid }) => kid)];
  const merged = { generation: 1, ...previous, ...settings, keys, revoked };
  const keyset = parse(Keyset, merged, "The keyset");
  if (!previous) return { keyset, notes };
  if (canonical(keyset) === canonical(previous)) notes.push("Nothing changes.");
  else keyset.generation++;
  requireSuccession(previous, keyset);
  return { keyset, notes };
}

/** Takes only the public parts of a signing key, and throws for any other. */
function usableKey(jwk: Record<string, unknown>, revoked: string[], place: string): PublicKey {
  const refusal = (problem: string) =>
    new PeppermillError("invalid_input", `${place}: ${problem}.`);
  const { use = "sig", key_ops: operations = "verify" } = jwk;
  if (use !== "sig" || !`${operations}`.includes("verify")) {
    throw refusal("it is not for signatures");
  }
  const { kty, kid, alg = USUAL.get(kty), crv, x, y, n, e } = jwk;
  const key = parse(PublicKey, withoutUndefined({ kty, kid, alg, crv, x, y, n, e }), place);
  if (revoked.includes(key.kid)) throw refusal("it was revoked");
  return key;
}

export function withoutUndefined(value: object): object {
  return JSON.parse(JSON.stringify(value));
}
