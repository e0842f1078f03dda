import { EXECUTABLES } from "../../site/executables.ts";
import { grantsOf } from "../../site/grants.ts";
import type { Site } from "../../site/site.ts";
import { type Command, command, group } from "./command.ts";

export function siteCommands(site: Site): Command {
  return group("Check a site", {
    check: command({
      brief: "Validate the site, and show what each executable may touch on it",
      details:
        "Every executable takes its site from the first of --site FILE, $PEPPERMILL_SITE,\n" +
        "./peppermill.json and /etc/peppermill/site.json. A pinned build has its own.",
      examples: ["peppermill site check", "peppermill site check site.json --json"],
      options: {},
      // A site that is not valid stops the program before any command runs.
      run(_, out) {
        const executables = Object.entries(EXECUTABLES).map(([name, needs]) => (
          { name, ...grantsOf(needs, site.file) }
        ));
        if (out.json) return out.lines([{ status: "ok", site: site.path ?? null, executables }]);
        out.text(`${site.path ?? "The built-in site"} is valid.`);
        for (const { name, read, write, net } of executables) {
          out.text(`\n${name}`);
          out.record({
            reads: read.filter((path) => !write.includes(path)),
            writes: write,
            reaches: net,
          });
        }
      },
    }),
  });
}
