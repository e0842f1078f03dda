import { parseSite } from "../src/site/schema.ts";
import { kustomizeBases } from "./lib/chart.ts";
import { regenerate } from "./lib/reference.ts";
import { buildScripts } from "./lib/scripts.ts";
import { siteSchema } from "./lib/site_schema.ts";
import { readArguments, ROOT, task } from "./lib/task.ts";
import { provide } from "./lib/tools.ts";

const HELP = `deno task docs

Rewrites what is generated from the source: parts of docs/, the schema of a site, and from the Helm
chart the Kustomize bases.`;

await task(async () => {
  readArguments(HELP, {});
  await provide(["helm"]);
  for (const [path, text] of await kustomizeBases()) Deno.writeTextFileSync(path, text);
  const bin = Deno.makeTempDirSync();
  buildScripts(bin, parseSite({}), Deno.execPath());
  for (const { name } of Deno.readDirSync(`${ROOT}/docs`)) {
    const path = `${ROOT}/docs/${name}`;
    Deno.writeTextFileSync(path, await regenerate(Deno.readTextFileSync(path), bin));
  }
  Deno.writeTextFileSync(`${ROOT}/deploy/site.schema.json`, siteSchema());
  Deno.removeSync(bin, { recursive: true });
});
