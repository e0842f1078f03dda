/** Turning an entry point into one file of code. @module */
import manifest from "../../deno.json" with { type: "json" };
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { transformSync } from "esbuild";
import { EXECUTABLES } from "../../src/site/executables.ts";
import type { Site } from "../../src/site/site.ts";
import { ROOT } from "./task.ts";

const PINNED = "src/site/pinned.ts";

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
  // Format 1 had no ceremonies.
  const first = existsSync(`${root}/${PINNED}`) ? [PINNED] : [];
  return minify(readableBundle([...first, `cli/${name}.ts`], choices(name, site), root));
}

/** The code that the bootstrap starts, for any site. Unlike a process, a Worker never ends by itself. */
export function readableStockBundle(name: string): string {
  const chosen = { "#custody": "./src/cluster/outputs/adapters/kms/stock_custody.ts" };
  const code = readableBundle(["src/core/commands/stock.ts", `cli/${name}.ts`], chosen, ROOT);
  return `${code}\nDeno.exit();`;
}

/** It is not minified, so that whoever installs it can read it. */
export function bootstrapBundle(usual: Site): string {
  const text = JSON.stringify(JSON.stringify(usual.file));
  return `const PEPPERMILL_DEFAULT_SITE = ${text};\n${
    readableBundle(["src/site/bootstrap.ts"], {}, ROOT)
  }`;
}

/** Not `deno bundle --minify`: its esbuild inlines a `using` that is read once, and drops the disposal. */
export function minify(code: string): string {
  // A module that loads late is named by its path on this machine.
  const unnamed = code.replace(/(= __(?:commonJS|esm)\(\{\s+(?:async )?)"[^"]*"/g, "$1load");
  return transformSync(unnamed, { minify: true, format: "esm" }).code;
}

/** A release asks for the same bundle for each archive, and again for its licences. */
const bundles = new Map<string, string>();

/** `modules` run in this order. */
function readableBundle(...args: Parameters<typeof runBundler>): string {
  return bundles.getOrInsertComputed(JSON.stringify(args), () => runBundler(...args));
}

/** Where 0.1.0 kept the modules that a site chooses between. */
function asInFormat1(path: string): string {
  return path.replace(/^\.\/src\/cluster\/(outputs\/adapters\/)?/, "./src/");
}

function runBundler(modules: string[], chosen: Record<string, string>, root: string): string {
  const work = Deno.makeTempDirSync();
  const map = `${work}/imports.json`;
  const entry = modules.length === 1 ? modules[0] : `${work}/entry.ts`;
  try {
    const lines = modules.map((path) =>
      `import ${JSON.stringify(pathToFileURL(`${root}/${path}`))};`
    );
    Deno.writeTextFileSync(`${work}/entry.ts`, lines.join("\n"));
    const imports = Object.fromEntries(
      Object.entries({ ...manifest.imports, ...chosen }).flatMap(([key, to]) =>
        to.startsWith("npm:")
          ? [[key, to], [`${key}/`, `npm:/${to.slice(4)}/`]]
          : [[key, resolve(root, root === ROOT ? to : asInFormat1(to))]]
      ),
    );
    Deno.writeTextFileSync(map, JSON.stringify({ imports }));
    const args = ["bundle", "--quiet", "--external=undici", "--import-map", map, entry];
    const { success, stdout, stderr } = new Deno.Command(Deno.execPath(), { args, cwd: root })
      .outputSync();
    if (success) return withoutUndici(new TextDecoder().decode(stdout));
    throw new Error(`${modules.at(-1)} could not be bundled:\n${new TextDecoder().decode(stderr)}`);
  } finally {
    Deno.removeSync(work, { recursive: true });
  }
}

/** The Kubernetes client takes `fetch` and `FormData` from undici. Deno has both, and loads neither. */
function withoutUndici(code: string): string {
  return code.replace(
    /^import (?:\{([^}]*)\} from )?"undici";/gm,
    (_, names = "") => `const {${names.replaceAll(" as ", ":")}} = globalThis;`,
  );
}
