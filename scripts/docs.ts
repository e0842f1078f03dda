import { parseSite } from "../src/site/schema.ts";
import { regenerate } from "./lib/reference.ts";
import { buildScripts } from "./lib/scripts.ts";
import { siteSchema } from "./lib/site_schema.ts";
import { readArguments, ROOT, task } from "./lib/task.ts";

const HELP = `deno task docs

Rewrites what is generated from the source: parts of docs/, and the schema of a site.`;

await task(async () => {
  readArguments(HELP, {});
  const bin = Deno.makeTempDirSync();
  buildScripts(bin, parseSite({}), Deno.execPath());
  for (const { name } of Deno.readDirSync(`${ROOT}/docs`)) {
    const path = `${ROOT}/docs/${name}`;
    Deno.writeTextFileSync(path, await regenerate(Deno.readTextFileSync(path), bin));
  }
  Deno.writeTextFileSync(`${ROOT}/deploy/site.schema.json`, siteSchema());
  Deno.removeSync(bin, { recursive: true });
});
