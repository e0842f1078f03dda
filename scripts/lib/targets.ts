/** The processors that Peppermill is built for, and what each needs beside our own code. @module */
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

/** Copies Debian's loader and libraries into `folder`, with their licences. */
export function copyGlibc(target: Target, folder: string): void {
  const { debian, loader } = TARGETS[target];
  const native = target === Deno.build.arch;
  const from = native ? `/usr/lib/${target}-linux-gnu` : `/usr/${target}-linux-gnu/lib`;
  const packages = ["libc6", "libgcc-s1"].map((name) => native ? name : `${name}-${debian}-cross`);
  Deno.mkdirSync(folder, { recursive: true });
  try {
    for (const name of [loader, ...LIBRARIES.split(" ")]) {
      Deno.copyFileSync(`${from}/${name}`, `${folder}/${name}`);
    }
    for (const name of packages) {
      Deno.copyFileSync(`/usr/share/doc/${name}/copyright`, `${folder}/${name}.copyright`);
    }
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
    const hint = `On Debian or Ubuntu, run: apt-get install ${packages.join(" ")}`;
    throw Object.assign(new Error(`This machine has no glibc for ${target}.`), { hint });
  }
}
