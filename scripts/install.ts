/** `deno task install --prefix DIR [--site FILE]`: the scripts, with one shared runtime. @module */
import { parseArgs } from "node:util";
import { install } from "./lib/bundle.ts";
import { readSite } from "./lib/site.ts";
import { task, userPath } from "./lib/task.ts";

await task(() => {
  const { values } = parseArgs({
    args: Deno.args,
    options: { prefix: { type: "string" }, site: { type: "string" } },
  });
  if (!values.prefix) throw new Error("Give --prefix DIR, such as --prefix /usr/local.");
  console.log(install(userPath(values.prefix), readSite(values.site), Deno.execPath()).join("\n"));
});
