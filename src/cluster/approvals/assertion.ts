/** Verifying the assertion of an OIDC login. Nothing of it but its subject and strength leaves this file. @module */
import * as v from "valibot";
import { decodeProtectedHeader, errors, importJWK, jwtVerify } from "jose";
import { Subject } from "../../core/credentials/fields.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { parseDuration, SECOND } from "../../platform/time.ts";
import type { Keyset } from "./keyset.ts";
import { MANAGERS } from "./kinds.ts";

const LARGEST_ASSERTION = 8 * 1024;
/** The provider's clock may differ from ours by this many seconds. */
const SKEW = 5;

const COMPACT = /^[\w-]+\.[\w-]+\.[\w-]+$/;

/** Any other parameter could bring a key of its own, or change what is signed. */
const HEADER = ["alg", "kid", "typ", "x5t", "x5t#S256"];

/** The types that ordinary providers give their ID and access tokens. */
const ORDINARY_TYP = /^(application\/)?(at\+)?jwt$/i;

export interface User {
  subject: string;
  assurance: Keyset["assurance"][number]["level"];
}

export type AssertionVerifier = (assertion: string, now?: number) => Promise<User>;

/** An error's message says which check failed, and holds no value. It is for the operator alone. */
export async function assertionVerifier(keyset: Keyset): Promise<AssertionVerifier> {
  const keys = new Map<unknown, { alg: string; key: Awaited<ReturnType<typeof importJWK>> }>();
  for (const jwk of keyset.keys) keys.set(jwk.kid, { alg: jwk.alg, key: await importJWK(jwk) });
  const { purpose } = MANAGERS[keyset.authority];
  const byTyp = keyset.purpose === "typ";
  const seconds = (period: string) => parseDuration(period)! / SECOND;

  async function verify(assertion: string, now: number): Promise<User> {
    check(`size, over ${LARGEST_ASSERTION} bytes`, assertion.length <= LARGEST_ASSERTION);
    check("form", COMPACT.test(assertion));
    const header = decodeProtectedHeader(assertion);
    check("header", Object.keys(header).every((name) => HEADER.includes(name)));
    const { typ, kid } = header;
    if (byTyp) check("typ", typ === `peppermill-${purpose}+jwt`);
    else check("typ", typ === undefined ? keyset.allowMissingTyp : ORDINARY_TYP.test(typ));
    const pinned = keys.get(kid);
    check("kid", pinned);

    const { payload } = await jwtVerify(assertion, pinned.key, {
      algorithms: [pinned.alg],
      issuer: keyset.issuer,
      audience: keyset.audience,
      requiredClaims: ["sub", "exp", ...byTyp ? ["jti", "purpose"] : []],
      maxTokenAge: seconds(keyset.lifetime),
      clockTolerance: SKEW,
      currentDate: new Date(now),
    });
    const { aud, sub, iat, exp, auth_time: authenticated, acr, amr } = payload;
    const audiences = [keyset.audience, ...keyset.otherAudiences];
    check("aud", [aud!].flat().every((one) => audiences.includes(one)));
    check("purpose", (payload.purpose ?? purpose) === purpose);
    check("exp", exp! - iat! <= seconds(keyset.lifetime));
    // The age is not counted back from `iat`, which some providers set five minutes early.
    const age = typeof authenticated === "number" ? now / SECOND - authenticated : NaN;
    check("auth_time", age >= -SKEW && age <= seconds(keyset.authenticationAge) + SKEW);
    const subject = `user:${sub}`;
    check("sub", typeof sub === "string" && v.is(Subject, subject));

    const met = keyset.assurance.filter((rule) =>
      (!rule.acr || rule.acr === acr) &&
      rule.amr.every((method) => Array.isArray(amr) && amr.includes(method))
    );
    check("acr or amr", met.length > 0);
    return {
      subject,
      assurance: met.some(({ level }) => level === "hardware") ? "hardware" : "multi_factor",
    };
  }

  return (assertion, now = Date.now()) =>
    verify(assertion, now).catch((error) => {
      if (error instanceof PeppermillError) throw error;
      if (error instanceof errors.JOSEAlgNotAllowed) throw refusal("alg");
      const isForged = error instanceof errors.JWSSignatureVerificationFailed;
      throw refusal(error.claim ?? (isForged ? "signature" : "form"));
    });
}

function check(part: string, holds: unknown): asserts holds {
  if (!holds) throw refusal(part);
}

function refusal(part: string): PeppermillError {
  return new PeppermillError("unauthenticated", `The assertion was refused for its ${part}.`);
}
