import { toJsonSchema } from "@valibot/to-json-schema";
import { SiteSchema } from "../../src/site/schema.ts";

/** The JSON Schema of a site, for editors. What it cannot express, only `peppermill site check` checks. */
export function siteSchema(): string {
  const schema = toJsonSchema(SiteSchema, { typeMode: "input", errorMode: "ignore" });
  return `${JSON.stringify({ title: "Peppermill site", ...schema }, null, 2)}\n`;
}
