/** What the library's exports share. @module */
import * as v from "valibot";
import type { Caller } from "../core/ledger/mutation.ts";
import { explain } from "../platform/errors.ts";
import { Label, MutationId, parse, record } from "../platform/fields.ts";
import { parseSite } from "../site/schema.ts";
import type { EdgeSite, Site } from "../site/site.ts";

/** The folder that holds a home, or the same settings as in a site file. */
export type HomeLocation = string | {
  home?: string;
  folders?: Partial<Site["folders"]>;
  sqlite?: Partial<Site["sqlite"]>;
};

export function siteOf(location: HomeLocation): EdgeSite {
  return parseSite(typeof location === "string" ? { home: location } : location);
}

export const ScopeList: v.GenericSchema<string[]> = v.array(
  v.string("must be a scope"),
  "must be a list of scopes",
);

/** Options that every change takes. */
export interface ChangeOptions {
  /** Names the change, so that it can be replayed exactly. Generated if absent. */
  mutation?: string;
  /** Who is acting, for the audit log. The default is `uid:<number>`. */
  actor?: string;
  /** Your own names for the actor's login and for the request, for the audit log. */
  authenticationId?: string;
  requestId?: string;
}

const CallerOptions = v.object({
  mutation: v.optional(MutationId),
  actor: v.optional(Label, () => `uid:${Deno.uid()}`),
  authenticationId: v.optional(Label),
  requestId: v.optional(Label),
});

/** Parses a call's options, and runs it. Whatever goes wrong rejects with a `PeppermillError`. */
export async function change<Entries extends v.ObjectEntries, Result>(
  entries: Entries,
  { mutation, actor, authenticationId, requestId, ...options }: ChangeOptions,
  run: (
    caller: Caller,
    request: v.InferOutput<v.StrictObjectSchema<Entries, undefined>>,
  ) => Promise<Result>,
): Promise<Result> {
  try {
    const caller = parse(
      CallerOptions,
      { mutation, actor, authenticationId, requestId },
      "Options",
    );
    return await run(caller, parse(record(entries), options, "Options"));
  } catch (error) {
    throw explain(error);
  }
}

/** What a new credential allows. Values are written as on the command line. */
export interface GrantOptions extends ChangeOptions {
  /** Such as `user:alice`. */
  subject: string;
  scopes?: string[];
  name?: string;
  /** Such as `100/m`. */
  rate?: string;
  /** An RFC 3339 instant. */
  notBefore?: string;
  /** A duration such as `90d`, an instant, or `never`. The default is `365d`. */
  expires?: string;
}
