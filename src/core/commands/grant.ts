import { Instant, Label } from "../../platform/fields.ts";
import { Expires, Rate, Scopes } from "../credentials/fields.ts";
import { optional, repeated } from "./command.ts";

/** What a new credential allows. */
export const grantOptions = {
  scope: repeated(Scopes, "SCOPE", "What it may do"),
  name: optional(Label, "NAME", "A label for people"),
  notBefore: optional(Instant, "TIME", "When it starts to work"),
  expires: optional(Expires, "WHEN", "A duration, an instant or never (default: 365d)"),
  rate: optional(Rate, "N/UNIT", "The most requests that each gate admits, such as 100/m"),
};
