import { readPublic, required } from "../../../platform/input.ts";
import { parseJson } from "../../../platform/json.ts";
import { REGISTRY_FILES, type Site } from "../../../site/site.ts";
import { LARGEST_DOCUMENT } from "../formats.ts";
import { Resolver } from "../resolve.ts";
import { Trust } from "../trust.ts";
import { repositoryReader } from "./repository.ts";

/** A resolver for the site's registries, which believes the home's trust file. */
export function siteResolver(site: Site): Resolver {
  const path = `${site.folders.config}/${REGISTRY_FILES.trust}`;
  const file = required(path, (path) => readPublic(path, LARGEST_DOCUMENT));
  const trust = parseJson(Trust, file, path);
  return new Resolver(trust, (repository) => repositoryReader(site, repository));
}
