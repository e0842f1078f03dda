/** The processors that Peppermill is built for, and what each needs beside our own code. @module */
import { existsSync } from "node:fs";
import { ROOT, runDeno } from "./task.ts";

export const TARGETS = {
  x86_64: { npm: "x64", debian: "amd64", loader: "ld-linux-x86-64.so.2" },
  aarch64: { npm: "arm64", debian: "arm64", loader: "ld-linux-aarch64.so.1" },
};

export type Target = keyof typeof TARGETS;

/** All that Deno links to, beside the loader. */
const LIBRARIES = "libc.so.6 libdl.so.2 libgcc_s.so.1 libm.so.6 libpthread.so.0 librt.so.1";

export const DENO_VERSION: string = Deno.readTextFileSync(`${ROOT}/.deno-version`).trim();

export const tripleOf = (target: Target): string => `${target}-unknown-linux-gnu`;

/** Each name is a processor, its triple, or `all`. */
export function readTargets(names: string[]): Target[] {
  const all = Object.keys(TARGETS) as Target[];
  return names.flatMap((name) => {
    const found = all.filter((target) => ["all", target, tripleOf(target)].includes(name));
    if (found.length > 0) return found;
    throw new Error(`There is no target ${name}. There are ${all.join(", ")} and all.`);
  });
}

/** Where Deno keeps an npm package, which it fetches if need be. */
export async function npmFolder(name: string, version: string): Promise<string> {
  const info = await runDeno(["info", "--no-config", "--json", `npm:${name}@${version}`]);
  return JSON.parse(info).npmPackages[`${name}@${version}`].localPath;
}

/** The pinned Deno, as its makers publish it. */
export async function runtimeFor(target: Target): Promise<string> {
  return `${await npmFolder(`@deno/linux-${TARGETS[target].npm}-glibc`, DENO_VERSION)}/deno`;
}

/** Where Debian keeps the loader, the libraries and their licences, by the names that we give them. */
function glibcOf(target: Target): { files: [name: string, path: string][]; packages: string[] } {
  const { debian, loader } = TARGETS[target];
  const native = target === Deno.build.arch;
  const from = native ? `/usr/lib/${target}-linux-gnu` : `/usr/${target}-linux-gnu/lib`;
  const packages = ["libc6", "libgcc-s1"].map((name) => native ? name : `${name}-${debian}-cross`);
  const files: [string, string][] = [];
  for (const name of [loader, ...LIBRARIES.split(" ")]) files.push([name, `${from}/${name}`]);
  for (const name of packages) {
    files.push([`${name}.copyright`, `/usr/share/doc/${name}/copyright`]);
  }
  return { files, packages };
}

/** Why this machine cannot provide the target's glibc, if it cannot. */
export function missingGlibc(target: Target): Error & { hint: string } | undefined {
  const { files, packages } = glibcOf(target);
  if (files.every(([, path]) => existsSync(path))) return undefined;
  const hint = `On Debian or Ubuntu, run: apt-get install ${packages.join(" ")}`;
  return Object.assign(new Error(`This machine has no glibc for ${target}.`), { hint });
}

export function copyGlibc(target: Target, folder: string): void {
  const lack = missingGlibc(target);
  if (lack) throw lack;
  Deno.mkdirSync(folder, { recursive: true });
  for (const [name, path] of glibcOf(target).files) Deno.copyFileSync(path, `${folder}/${name}`);
}
