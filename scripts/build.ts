/** `deno task build [--site FILE] [--out DIR]`: one small script for each executable. @module */
import { relative } from "node:path";
import { parseArgs } from "node:util";
import { buildScripts } from "./lib/bundle.ts";
import { readSite } from "./lib/site.ts";
import { ROOT, task, userPath } from "./lib/task.ts";

await task(() => {
  const { values } = parseArgs({
    args: Deno.args,
    options: { site: { type: "string" }, out: { type: "string" } },
  });
  const folder = values.out ? userPath(values.out) : `${ROOT}/dist/bin`;
  for (const path of buildScripts(folder, readSite(values.site))) {
    console.log(
      `${relative(userPath("."), path)}  ${Math.ceil(Deno.statSync(path).size / 1024)} KiB`,
    );
  }
});
