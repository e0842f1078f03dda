import * as v from "valibot";
import { parseJson } from "../../src/platform/json.ts";
import { parseSite } from "../../src/site/schema.ts";
import type { Site } from "../../src/site/site.ts";
import { userPath } from "./task.ts";

/** The site in a file that the user named, or the default site. */
export function readSite(path: string | undefined): Site {
  if (path === undefined) return parseSite({});
  const site = parseSite(parseJson(v.unknown(), Deno.readFileSync(userPath(path)), path), path);
  if (site.outputs.adapter.endsWith(".ts")) site.outputs.adapter = userPath(site.outputs.adapter);
  return site;
}
