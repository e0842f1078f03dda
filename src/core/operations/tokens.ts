/** The operations that examine a token. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { Scopes } from "../credentials/fields.ts";
import { parseToken } from "../credentials/token.ts";
import { type Denial, holds, principalOf } from "../credentials/verify.ts";
import type { AdminHome } from "./home.ts";
import { operation } from "./operation.ts";
import { repeated, token } from "./parameter.ts";

const DENIALS: Record<Denial, string> = {
  missing: "there is none",
  malformed: "it is malformed, or its checksum is wrong",
  unknown: "no credential has it",
  wrong_secret: "its secret is wrong, or was rotated",
  revoked: "it is revoked",
  disabled: "its subject is disabled",
  expired: "it has expired",
  pending: "it is not valid yet",
};

export const verifyToken = operation({
  brief: "Check the token on stdin, as the gate would",
  input: {
    scopes: repeated(Scopes, "SCOPE", "A scope that it must hold", "scope"),
    token: token("The token to check"),
  },
  async run({ verifier }: Pick<AdminHome, "verifier">, { token, scopes }) {
    const verdict = await verifier.verify(token);
    if (verdict.outcome === "unavailable") {
      const { code, message, hint } = verdict.error;
      // `clock_suspect` has exit status 1, which here would say that the token is bad.
      throw new PeppermillError(code === "clock_suspect" ? "time_unknown" : code, message, hint);
    }
    if (verdict.outcome !== "valid") {
      throw new PeppermillError("denied", `The token is not valid: ${DENIALS[verdict.outcome]}.`);
    }
    const lacking = scopes.filter((scope) => !holds(verdict.credential, [scope]));
    if (lacking.length === 0) return principalOf(verdict.credential);
    throw new PeppermillError(
      "insufficient_scope",
      `The token lacks the scope ${lacking.join(", ")}.`,
    );
  },
});

export const inspectToken = operation({
  brief: "Check the form and checksum of the token on stdin; needs no home",
  input: { token: token("The token to check") },
  run(_: unknown, { token }) {
    const claim = parseToken(token);
    if (claim && claim.scheme !== "imported") {
      const checksum = claim.scheme === "native" ? "ok" : null;
      return { scheme: claim.scheme, credentialId: claim.lookupId, checksum };
    }
    throw new PeppermillError(
      "denied",
      token.startsWith("pmill_")
        ? "The token is mistyped or cut short: its length or checksum is wrong."
        : "That is not a Peppermill token.",
      "An imported API key has no form to check. Use `credential verify` for it.",
    );
  },
});
