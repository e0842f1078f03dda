/** `deno task docs`: rewrites the parts of docs/ that come from the source. @module */
import { parseSite } from "../src/site/schema.ts";
import { buildScripts } from "./lib/bundle.ts";
import { regenerate } from "./lib/reference.ts";
import { ROOT, task } from "./lib/task.ts";

await task(async () => {
  const bin = Deno.makeTempDirSync();
  buildScripts(bin, parseSite({}), Deno.execPath());
  for (const { name } of Deno.readDirSync(`${ROOT}/docs`)) {
    const path = `${ROOT}/docs/${name}`;
    Deno.writeTextFileSync(path, await regenerate(Deno.readTextFileSync(path), bin));
  }
  Deno.removeSync(bin, { recursive: true });
});
