/** `deno task install --prefix DIR [--site FILE]`: the scripts, with one shared runtime. @module */
import { parseArgs } from "node:util";
import { buildScripts } from "./lib/bundle.ts";
import { readSite } from "./lib/site.ts";
import { task, userPath } from "./lib/task.ts";

/** Found from the script's own place, so that the prefix can be moved or linked to. */
const RUNTIME = '"$(dirname "$(readlink -f "$0")")/../lib/peppermill/deno"';

await task(() => {
  const { values } = parseArgs({
    args: Deno.args,
    options: { prefix: { type: "string" }, site: { type: "string" } },
  });
  if (!values.prefix) throw new Error("Give --prefix DIR, such as --prefix /usr/local.");
  const [prefix, site] = [userPath(values.prefix), readSite(values.site)];
  const runtime = `${prefix}/lib/peppermill/deno`;
  Deno.mkdirSync(`${prefix}/lib/peppermill`, { recursive: true });
  // By a rename, because a running gate keeps its runtime from being written to.
  Deno.copyFileSync(Deno.execPath(), `${runtime}.new`);
  Deno.renameSync(`${runtime}.new`, runtime);
  console.log([runtime, ...buildScripts(`${prefix}/bin`, site, RUNTIME)].join("\n"));
});
