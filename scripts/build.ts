import { relative } from "node:path";
import { buildScripts } from "./lib/scripts.ts";
import { readSite } from "./lib/site.ts";
import { readArguments, ROOT, task, userPath } from "./lib/task.ts";

const HELP = `deno task build [--site FILE] [--out DIR]

Makes one small script for each executable. They need deno on PATH.

  --site FILE    Pin this site. Without it the build is a stock one, and takes a site at start.
  --out DIR      Where they go (default: dist/bin)`;

await task(() => {
  const { values } = readArguments(HELP, { site: { type: "string" }, out: { type: "string" } });
  const folder = values.out ? userPath(values.out) : `${ROOT}/dist/bin`;
  for (const path of buildScripts(folder, readSite(values.site))) {
    console.log(
      `${relative(userPath("."), path)}  ${Math.ceil(Deno.statSync(path).size / 1024)} KiB`,
    );
  }
});
