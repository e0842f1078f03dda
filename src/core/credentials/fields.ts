/** Schemas for what users say about a credential. @module */
import * as v from "valibot";
import { type Field, matching, notSecret, readBy } from "../../platform/fields.ts";
import { DAY, NEVER, parseDuration, parseInstant } from "../../platform/time.ts";

const MOST_SCOPES = 64;
export const DEFAULT_LIFETIME = 365 * DAY;

/** A relative expiry stays relative until the commit, so that its replay is equal. */
export type Expiry = { after: number } | { at: number };

export const Subject: Field<string> = v.pipe(
  matching(
    /^(user|api_app|mcp_client|agent|worker):(?!\s).{1,256}(?<!\s)$/su,
    "must be type:id, with the type user, api_app, mcp_client, agent or worker, and an id of " +
      "1 to 256 characters that neither starts nor ends with a space",
  ),
  notSecret(matching(
    /^[^\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]*$/u,
    "must not hold control characters",
  )),
);

/** RFC 6749's scope-token, less the two characters that people separate lists with. */
const Scope: Field<string> = notSecret(matching(
  /^(?:(?![",;\\])[!-~]){1,128}$/,
  'must be one scope: 1 to 128 ASCII characters without a space or any of " , ; \\',
));

/** A set: order and repeats do not matter. */
export const Scopes: v.GenericSchema<string[]> = v.pipe(
  v.array(Scope, "must be a list of scopes"),
  v.transform((scopes) => [...new Set(scopes)].sort()),
  v.maxLength(MOST_SCOPES, `must be ${MOST_SCOPES} at most`),
);

export const Rate: Field<string> = matching(
  /^[1-9]\d{0,8}\/[smhd]$/,
  "must be a rate such as 100/m (up to 999999999 per s, m, h or d)",
);

export const Expires: Field<Expiry> = readBy(
  (text): Expiry | undefined => {
    const after = parseDuration(text);
    if (after) return { after };
    const at = text.toLowerCase() === "never" ? NEVER : parseInstant(text);
    return at === undefined ? undefined : { at };
  },
  "must be a duration such as 90d (100y at most), a date such as 2030-01-31 or 2030-01-31T12:00:00Z, or never",
);

export interface GrantRequest {
  subject: string;
  scopes: string[];
  name?: string | null;
  rate?: string | null;
  notBefore?: number | null;
  expires?: Expiry | null;
}
