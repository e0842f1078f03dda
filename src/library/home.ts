/** What the library's exports share. @module */
import * as v from "valibot";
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
