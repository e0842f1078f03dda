import { readPublic, required } from "../core/input.ts";
import { parseJson } from "../core/json.ts";
import { REGISTRY_FILES, type Site } from "../core/site.ts";
import { LARGEST_DOCUMENT } from "../packages/formats.ts";
import { Resolver } from "../packages/resolve.ts";
import { Trust } from "../packages/trust.ts";
import { source } from "./repository.ts";

/** On the site's registries and the home's trust file. */
export function siteResolver(site: Site): Resolver {
  const path = `${site.folders.config}/${REGISTRY_FILES.trust}`;
  const trust = parseJson(
    Trust,
    required(path, (path) => readPublic(path, LARGEST_DOCUMENT)),
    path,
  );
  return new Resolver(trust, (repository) => source(site, repository));
}
