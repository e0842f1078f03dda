/** Turning an entry point into a script that carries its site and its permissions. @module */
import manifest from "../../deno.json" with { type: "json" };
import { resolve } from "node:path";
import { transformSync } from "esbuild";
import { quote } from "../../src/platform/shell.ts";
import { EXECUTABLES } from "../../src/site/executables.ts";
import { denoFlags } from "../../src/site/flags.ts";
import { grantsOf } from "../../src/site/grants.ts";
import type { Site } from "../../src/site/site.ts";
import { ROOT } from "./task.ts";

/** The modules that a site chooses for an executable, in the place of those in deno.json. */
export function choices(name: string, site: Site): Record<string, string> {
  const [{ net }, { adapter }] = [EXECUTABLES[name], site.outputs];
  if (net.includes("kms")) {
    return {
      "#custody": adapter.endsWith(".ts")
        ? adapter
        : `./src/cluster/outputs/adapters/kms/${adapter}_custody.ts`,
    };
  }
  // The client would be nine tenths of the executable, and a third of the time that it takes to start.
  return net.includes("kubernetes") && !site.kubernetes
    ? { "#kubernetes": "./src/cluster/kubernetes/absent.ts" }
    : {};
}

/** The code of one executable, the same for all sites that make the same choices. */
export function bundle(name: string, site: Site, root: string = ROOT): string {
  return minify(readableBundle(name, site, root));
}

/** Not `deno bundle --minify`: its esbuild inlines a `using` that is read once, and drops the disposal. */
export function minify(code: string): string {
  // A module that loads late is named by its path on this machine.
  const unnamed = code.replace(/(= __(?:commonJS|esm)\(\{\s+(?:async )?)"[^"]*"/g, "$1load");
  return transformSync(unnamed, { minify: true, format: "esm" }).code;
}

/** A release asks for the same bundle for each archive, and again for its licences. */
const bundles = new Map<string, string>();

export function readableBundle(name: string, site: Site, root: string = ROOT): string {
  const args = [name, choices(name, site), root] as const;
  return bundles.getOrInsertComputed(JSON.stringify(args), () => runBundler(...args));
}

/** Where 0.1.0 kept the modules that a site chooses between. */
function asInFormat1(path: string): string {
  return path.replace(/^\.\/src\/cluster\/(outputs\/adapters\/)?/, "./src/");
}

function runBundler(name: string, chosen: Record<string, string>, root: string): string {
  const map = Deno.makeTempFileSync({ suffix: ".json" });
  try {
    const imports = Object.fromEntries(
      Object.entries({ ...manifest.imports, ...chosen }).flatMap(([key, to]) =>
        to.startsWith("npm:")
          ? [[key, to], [`${key}/`, `npm:/${to.slice(4)}/`]]
          : [[key, resolve(root, root === ROOT ? to : asInFormat1(to))]]
      ),
    );
    Deno.writeTextFileSync(map, JSON.stringify({ imports }));
    const args = ["bundle", "--quiet", "--external=undici", "--import-map", map, `cli/${name}.ts`];
    const { success, stdout, stderr } = new Deno.Command(Deno.execPath(), { args, cwd: root })
      .outputSync();
    if (success) return withoutUndici(new TextDecoder().decode(stdout));
    throw new Error(`${name} could not be bundled:\n${new TextDecoder().decode(stderr)}`);
  } finally {
    Deno.removeSync(map);
  }
}

/** The Kubernetes client takes `fetch` and `FormData` from undici. Deno has both, and loads neither. */
function withoutUndici(code: string): string {
  return code.replace(
    /^import (?:\{([^}]*)\} from )?"undici";/gm,
    (_, names = "") => `const {${names.replaceAll(" as ", ":")}} = globalThis;`,
  );
}

/** The code, with its site and what it says for `--permissions`. */
export function baked(name: string, code: string, site: Site): string {
  const [settings, grants] = [site, grantsOf(name, site)].map((value) => JSON.stringify(value));
  return `const PEPPERMILL_SITE = ${settings}, PEPPERMILL_GRANTS = ${grants};\n${code}`;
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
  return `#!/bin/sh\n":" //; ${launch}\n${baked(name, code, site)}`;
}

/** Replaces the file whole, so that nobody ever starts half a script. */
export function writeExecutable(path: string, content: string): void {
  Deno.writeTextFileSync(`${path}.new`, content, { mode: 0o755 });
  Deno.renameSync(`${path}.new`, path);
}

export function buildScripts(
  folder: string,
  site: Site,
  runtime?: string,
  names: string[] = Object.keys(EXECUTABLES),
): string[] {
  Deno.mkdirSync(folder, { recursive: true });
  return names.map((name) => {
    writeExecutable(`${folder}/${name}`, script(name, bundle(name, site), site, runtime));
    return `${folder}/${name}`;
  });
}

/** Found from the script's own place, so that the prefix can be moved or linked to. */
const SHARED_RUNTIME = '"$(dirname "$(readlink -f "$0")")/../lib/peppermill/deno"';

/** Puts the scripts and a copy of `deno` under a prefix, and gives their paths, the copy's first. */
export function install(prefix: string, site: Site, deno: string, names?: string[]): string[] {
  const runtime = `${prefix}/lib/peppermill/deno`;
  Deno.mkdirSync(`${prefix}/lib/peppermill`, { recursive: true });
  // By a rename, because a running gate keeps its runtime from being written to.
  Deno.copyFileSync(deno, `${runtime}.new`);
  Deno.renameSync(`${runtime}.new`, runtime);
  return [runtime, ...buildScripts(`${prefix}/bin`, site, SHARED_RUNTIME, names)];
}
