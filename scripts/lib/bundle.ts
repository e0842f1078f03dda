/** Turning an entry point into a script that carries its site and its permissions. @module */
import { quote } from "../../src/core/shell.ts";
import type { Site } from "../../src/core/site.ts";
import { denoFlags, EXECUTABLES } from "./executables.ts";
import { ROOT, runDeno } from "./task.ts";

/** The code of one executable, the same for every site. */
export async function bundle(name: string, root: string = ROOT): Promise<string> {
  return await runDeno(["bundle", "--quiet", "--minify", `cli/${name}.ts`], { cwd: root });
}

export function withSite(code: string, site: Site): string {
  return `const PEPPERMILL_SITE = ${JSON.stringify(site)};\n${code}`;
}

/**
 * A file that both the shell and Deno can read: the shell stops at `exec`, and to Deno that line is
 * a string and a comment. `runtime` is a shell word.
 */
export function script(name: string, code: string, site: Site, runtime = "deno"): string {
  const flags = denoFlags(name, site).map(quote).join(" ");
  // Deno would load whatever NODE_OPTIONS names, whatever the flags say.
  const launch = `unset NODE_OPTIONS; DENO_NO_UPDATE_CHECK=1 DENO_NO_PACKAGE_JSON=1 ` +
    `exec ${runtime} run ${flags} --ext=js "$0" "$@"`;
  return `#!/bin/sh\n":" //; ${launch}\n${withSite(code, site)}`;
}

/** Replaces the file whole, so that nobody ever starts half a script. */
export function writeExecutable(path: string, content: string): void {
  Deno.writeTextFileSync(`${path}.new`, content, { mode: 0o755 });
  Deno.renameSync(`${path}.new`, path);
}

export async function buildScripts(
  folder: string,
  site: Site,
  runtime?: string,
): Promise<string[]> {
  Deno.mkdirSync(folder, { recursive: true });
  const paths: string[] = [];
  for (const name of Object.keys(EXECUTABLES)) {
    writeExecutable(`${folder}/${name}`, script(name, await bundle(name), site, runtime));
    paths.push(`${folder}/${name}`);
  }
  return paths;
}
