import { parseSite, parseSiteFile } from "../../src/site/schema.ts";
import type { Site } from "../../src/site/site.ts";
import { userPath } from "./task.ts";

/** What a build is for. A stock build has this site only as its default, and takes another at start. */
export type BuildSite = Site & { stock?: true };

/** A build is pinned to the site in a file that the user named. Without one it is a stock build. */
export function readSite(path: string | undefined, usual: object = {}): BuildSite {
  if (path === undefined) return { ...parseSite(usual), stock: true };
  const site = parseSiteFile(Deno.readFileSync(userPath(path)), path);
  if (site.outputs.adapter.endsWith(".ts")) site.outputs.adapter = userPath(site.outputs.adapter);
  return site;
}
