/** Turning bundles into scripts that carry their site and their permissions, and installing them. @module */
import { quote } from "../../src/platform/shell.ts";
import { EXECUTABLES } from "../../src/site/executables.ts";
import { LOCAL_SITE, SITE_VARIABLE, SYSTEM_SITE } from "../../src/site/find.ts";
import { bootstrapFlags, pinnedFlags } from "../../src/site/flags.ts";
import type { Site } from "../../src/site/site.ts";
import { bootstrapBundle, bundle, minify, readableStockBundle } from "./bundle.ts";
import type { BuildSite } from "./site.ts";

/** Beside a stock build's scripts: the bootstrap, and the programs that it starts. */
const STOCK_FOLDER = "peppermill.d";

/** Sets `self` to the script's own real path, so that it can be moved or linked to. Most runs need no fork. */
const FIND_SELF = `self=$0; [ ! -L "$0" ] && [ -z "\${0%%/*}" ] || self=$(readlink -f "$0")`;

/** Whether the bootstrap would find a site, or is asked to check one. */
const HAS_SITE = `{ case " $* " in *" --site"[\\ =]*|" site check "*) ;; *) false;; esac || ` +
  `[ -n "$${SITE_VARIABLE}" ]` +
  [LOCAL_SITE, SYSTEM_SITE].map((path) => ` || [ -e ${path} ] || [ -L ${path} ]`).join("") + "; }";

/** The code, with its name and its site. */
export function baked(name: string, code: string, site: Site): string {
  return `const PEPPERMILL_NAME = "${name}", PEPPERMILL_SITE = ${JSON.stringify(site)};\n${code}`;
}

/**
 * A file that both the shell and Deno can read: the shell stops at `exec`, and to Deno that line is
 * a string and a comment. `runtime` is a shell word.
 */
export function script(name: string, code: string, site: BuildSite, runtime = "deno"): string {
  const run = (flags: string[], rest: string) =>
    `exec ${runtime} run ${flags.map(quote).join(" ")} ${rest} "$@"`;
  const bootstrap = run(bootstrapFlags(name), `"\${self%/*}/${STOCK_FOLDER}/bootstrap.js" ${name}`);
  const steps = [
    // Deno would load whatever NODE_OPTIONS names, whatever the flags say.
    "unset NODE_OPTIONS",
    "export DENO_NO_UPDATE_CHECK=1 DENO_NO_PACKAGE_JSON=1",
    ...runtime === SHARED_RUNTIME ? [FIND_SELF] : [],
    ...site.stock
      ? [
        `if ${HAS_SITE}; then ${
          runtime === SHARED_RUNTIME ? "" : `${FIND_SELF}; `
        }${bootstrap}; fi`,
      ]
      : [],
    run(pinnedFlags(name, site), '--ext=js "$0"'),
  ];
  return `#!/bin/sh\n":" //; ${steps.join("; ")}\n${baked(name, code, site)}`;
}

/** Replaces the file whole, so that nobody ever starts half a script. */
export function writeExecutable(path: string, content: string, mode = 0o755): void {
  Deno.writeTextFileSync(`${path}.new`, content, { mode });
  Deno.renameSync(`${path}.new`, path);
}

export function buildScripts(
  folder: string,
  site: BuildSite,
  runtime?: string,
  names: string[] = Object.keys(EXECUTABLES),
): string[] {
  Deno.mkdirSync(site.stock ? `${folder}/${STOCK_FOLDER}` : folder, { recursive: true });
  const beside = (name: string, code: string) =>
    writeExecutable(`${folder}/${STOCK_FOLDER}/${name}.js`, code, 0o644);
  if (site.stock) beside("bootstrap", bootstrapBundle(site));
  return names.map((name) => {
    if (site.stock) beside(name, minify(readableStockBundle(name)));
    writeExecutable(`${folder}/${name}`, script(name, bundle(name, site), site, runtime));
    return `${folder}/${name}`;
  });
}

const SHARED_RUNTIME = '"${self%/*}/../lib/peppermill/deno"';

/** Puts the scripts and a copy of `deno` under a prefix, and gives their paths, the copy's first. */
export function install(prefix: string, site: BuildSite, deno: string, names?: string[]): string[] {
  const runtime = `${prefix}/lib/peppermill/deno`;
  Deno.mkdirSync(`${prefix}/lib/peppermill`, { recursive: true });
  // By a rename, because a running gate keeps its runtime from being written to.
  Deno.copyFileSync(deno, `${runtime}.new`);
  Deno.renameSync(`${runtime}.new`, runtime);
  return [runtime, ...buildScripts(`${prefix}/bin`, site, SHARED_RUNTIME, names)];
}
