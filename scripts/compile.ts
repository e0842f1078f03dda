import { EXECUTABLES } from "../src/site/executables.ts";
import { readSite } from "./lib/site.ts";
import { compile } from "./lib/standalone.ts";
import { copyGlibc, readTargets, tripleOf } from "./lib/targets.ts";
import { readArguments, ROOT, task, userPath } from "./lib/task.ts";

const HELP =
  `deno task compile [--site FILE] [--target T]… [--glibc] [--deno PATH] [--out DIR] [NAME…]

Makes executables that have the runtime inside: those that are named, or all.

  --site FILE    Pin this site. Without it the build is a stock one, and takes a site at start.
  --target T     x86_64, aarch64 or all (default: this machine's)
  --glibc        Put what an image from scratch needs beside them
  --deno PATH    Compile with this Deno
  --out DIR      Where they go (default: dist/standalone/TRIPLE)`;

await task(async () => {
  const text = { type: "string" } as const;
  const { values, positionals } = readArguments(HELP, {
    site: text,
    target: { ...text, multiple: true },
    glibc: { type: "boolean" },
    deno: text,
    out: text,
  }, true);
  const known = Object.keys(EXECUTABLES);
  const unknown = positionals.find((name) => !known.includes(name));
  if (unknown) throw new Error(`There is no executable ${unknown}. There are ${known.join(", ")}.`);
  const [site, targets] = [readSite(values.site), readTargets(values.target ?? [Deno.build.arch])];
  if (values.out && targets.length > 1) throw new Error("With --out, give one target.");

  for (const target of targets) {
    const folder = values.out
      ? userPath(values.out)
      : `${ROOT}/dist/standalone/${tripleOf(target)}`;
    if (values.glibc) copyGlibc(target, `${folder}/glibc`);
    for (const name of positionals.length > 0 ? positionals : known) {
      await compile(name, site, target, folder, values.deno);
      console.log(`${folder}/${name}`);
    }
  }
});
