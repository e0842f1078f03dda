/** The parameters that say what a new credential allows. @module */
import { Instant, Label } from "../../platform/fields.ts";
import { Expires, Rate, Scopes, Subject } from "../credentials/fields.ts";
import { optional, repeated, required } from "./parameter.ts";

export const GRANT = {
  scopes: repeated(Scopes, "SCOPE", "What it may do", "scope"),
  name: optional(Label, "NAME", "A label for people"),
  notBefore: optional(Instant, "TIME", "When it starts to work"),
  expires: optional(Expires, "WHEN", "A duration, an instant or never (default: 365d)"),
  rate: optional(Rate, "N/UNIT", "The most requests that each gate admits, such as 100/m"),
};

/** The same, with whose it is. */
export const NEW_CREDENTIAL = {
  subject: required(Subject, "TYPE:ID", "Whose it is: user, api_app, mcp_client, agent or worker"),
  ...GRANT,
};
