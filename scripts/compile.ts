/**
 * `deno task compile [--site FILE] [--target T]… [--glibc] [--deno PATH] [--out DIR] [NAME…]`:
 * executables that need no Deno. `--glibc` puts what a scratch image needs beside them.
 * @module
 */
import { parseArgs } from "node:util";
import { EXECUTABLES } from "../src/site/executables.ts";
import { readSite } from "./lib/site.ts";
import { compile } from "./lib/standalone.ts";
import { copyGlibc, readTargets, tripleOf } from "./lib/targets.ts";
import { ROOT, task, userPath } from "./lib/task.ts";

await task(async () => {
  const text = { type: "string" } as const;
  const { values, positionals } = parseArgs({
    args: Deno.args,
    options: {
      site: text,
      target: { ...text, multiple: true },
      glibc: { type: "boolean" },
      deno: text,
      out: text,
    },
    allowPositionals: true,
  });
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
