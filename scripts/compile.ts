/**
 * `deno task compile [--site FILE] [--target T] [--deno PATH] [--out DIR] [NAME…]`: the same bundles
 * and permissions as `build`, as executables that need nothing else.
 * @module
 */
import { parseArgs } from "node:util";
import { bundle, withSite } from "./lib/bundle.ts";
import { denoFlags, EXECUTABLES } from "./lib/executables.ts";
import { readSite } from "./lib/site.ts";
import { capture, ROOT, task, userPath } from "./lib/task.ts";

await task(async () => {
  const text = { type: "string" } as const;
  const { values, positionals } = parseArgs({
    args: Deno.args,
    options: { site: text, target: text, deno: text, out: text },
    allowPositionals: true,
  });
  const { target = Deno.build.target, deno = Deno.execPath() } = values;
  const known = Object.keys(EXECUTABLES);
  const unknown = positionals.find((name) => !known.includes(name));
  if (unknown) throw new Error(`There is no executable ${unknown}. There are ${known.join(", ")}.`);
  const site = readSite(values.site);
  const folder = values.out ? userPath(values.out) : `${ROOT}/dist/standalone/${target}`;

  const work = Deno.makeTempDirSync();
  try {
    for (const name of positionals.length > 0 ? positionals : known) {
      Deno.writeTextFileSync(`${work}/${name}.js`, withSite(bundle(name, site), site));
      const flags = [...denoFlags(name, site), "--no-check", "--target", target];
      await capture(deno, ["compile", ...flags, "--output", `${folder}/${name}`, `${name}.js`], {
        cwd: work,
      })
        .catch(explainDownload);
      console.log(`${folder}/${name}`);
    }
  } finally {
    Deno.removeSync(work, { recursive: true });
  }
});

function explainDownload(error: Error): never {
  if (!/download|sending request/i.test(error.message)) throw error;
  throw new Error(
    "`deno compile` cannot download its base runtime.\n" +
      "hint: `deno task install --prefix DIR` needs no download, and also works without Deno on PATH.",
  );
}
