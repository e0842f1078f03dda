import { install } from "./lib/scripts.ts";
import { readSite } from "./lib/site.ts";
import { readArguments, task, userPath } from "./lib/task.ts";

const HELP = `deno task install --prefix DIR [--site FILE]

Puts the scripts in DIR/bin, and the runtime that they share in DIR/lib/peppermill.

  --site FILE    Pin this site. Without it the build is a stock one, and takes a site at start.`;

await task(() => {
  const { values } = readArguments(HELP, { prefix: { type: "string" }, site: { type: "string" } });
  if (!values.prefix) throw new Error("Give --prefix DIR, such as --prefix /usr/local.");
  console.log(install(userPath(values.prefix), readSite(values.site), Deno.execPath()).join("\n"));
});
