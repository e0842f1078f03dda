/** The same bundles and permissions as the scripts have, through `deno compile`. @module */
import { denoFlags } from "../../src/site/flags.ts";
import type { Site } from "../../src/site/site.ts";
import { baked, bundle } from "./bundle.ts";
import { type Target, tripleOf } from "./targets.ts";
import { capture } from "./task.ts";

export async function compile(
  name: string,
  site: Site,
  target: Target,
  folder: string,
  deno: string = Deno.execPath(),
): Promise<void> {
  const cwd = Deno.makeTempDirSync();
  try {
    Deno.writeTextFileSync(`${cwd}/${name}.js`, baked(name, bundle(name, site), site));
    const flags = [...denoFlags(name, site), "--no-check", "--target", tripleOf(target)];
    await capture(deno, ["compile", ...flags, "--output", `${folder}/${name}`, `${name}.js`], {
      cwd,
    });
  } catch (error) {
    if (!/download|sending request/i.test((error as Error).message)) throw error;
    const hint =
      "`deno task install --prefix DIR` needs no download, and also works without Deno on PATH.";
    throw Object.assign(new Error("`deno compile` cannot download its base runtime."), { hint });
  } finally {
    Deno.removeSync(cwd, { recursive: true });
  }
}
