/** The same bundles and permissions as the scripts have, through `deno compile`. @module */
import { bootstrapFlags, pinnedFlags } from "../../src/site/flags.ts";
import type { Site } from "../../src/site/site.ts";
import { bootstrapBundle, bundle, minify, readableStockBundle } from "./bundle.ts";
import { baked } from "./scripts.ts";
import type { BuildSite } from "./site.ts";
import { type Target, tripleOf } from "./targets.ts";
import { capture } from "./task.ts";

export async function compile(
  name: string,
  site: BuildSite,
  target: Target,
  folder: string,
  deno: string = Deno.execPath(),
): Promise<void> {
  const cwd = Deno.makeTempDirSync();
  try {
    const { files, flags } = site.stock ? stock(name, site) : pinned(name, site);
    for (const [path, code] of Object.entries(files)) {
      Deno.writeTextFileSync(`${cwd}/${path}`, code);
    }
    const output = ["--target", tripleOf(target), "--output", `${folder}/${name}`];
    await capture(deno, ["compile", ...flags, "--no-check", ...output, "main.js"], { cwd });
  } catch (error) {
    if (!/download|sending request/i.test((error as Error).message)) throw error;
    const hint =
      "`deno task install --prefix DIR` needs no download, and also works without Deno on PATH.";
    throw Object.assign(new Error("`deno compile` cannot download its base runtime."), { hint });
  } finally {
    Deno.removeSync(cwd, { recursive: true });
  }
}

interface Form {
  files: Record<string, string>;
  flags: string[];
}

function pinned(name: string, site: Site): Form {
  return {
    files: { "main.js": baked(name, bundle(name, site), site) },
    flags: pinnedFlags(name, site),
  };
}

/** Its flags are fixed, so it needs the bootstrap for the default site too. */
function stock(name: string, site: Site): Form {
  const files = {
    "main.js": `import { bootstrap } from "./bootstrap.js"; bootstrap("${name}", Deno.args);`,
    "bootstrap.js": bootstrapBundle(site),
    [`${name}.js`]: minify(readableStockBundle(name)),
  };
  return { files, flags: [...bootstrapFlags(name), "--include", `${name}.js`] };
}
