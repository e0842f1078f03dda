import { readPublic, required } from "../../../platform/input.ts";
import { parseJson } from "../../../platform/json.ts";
import { REGISTRY_FILES, type Site } from "../../../site/site.ts";
import { LARGEST_DOCUMENT } from "../formats.ts";
import { Resolver } from "../resolve.ts";
import { Trust } from "../trust.ts";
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
