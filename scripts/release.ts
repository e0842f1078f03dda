import { completionScript } from "../src/core/commands/program.ts";
import { VERSION } from "../src/platform/version.ts";
import { CEREMONIES } from "../src/site/ceremonies.ts";
import { EDGE, EXECUTABLES } from "../src/site/executables.ts";
import { grantsOf } from "../src/site/grants.ts";
import type { Site } from "../src/site/site.ts";
import { licencesOf } from "./lib/licences.ts";
import { install, writeExecutable } from "./lib/scripts.ts";
import { type BuildSite, readSite } from "./lib/site.ts";
import { compile } from "./lib/standalone.ts";
import {
  copyGlibc,
  missingGlibc,
  readTargets,
  runtimeFor,
  type Target,
  TARGETS,
} from "./lib/targets.ts";
import { capture, readArguments, ROOT, task, userPath } from "./lib/task.ts";

const HELP = `deno task release [--site FILE] [--target T]… [--standalone] [--out DIR]

Makes the archives, and SHA256SUMS.

  --site FILE    Pin this site. Without it the build is a stock one, and takes a site at start.
  --target T     x86_64, aarch64 or all. Without it, all that this machine can make.
  --standalone   Also make the archive of compiled executables
  --out DIR      Where they go (default: dist/release)`;

interface Kind {
  suffix: string;
  names: string[];
  /** The default site of a stock build. */
  usualSite?: object;
  fill(folder: string, site: BuildSite, target: Target): Promise<unknown>;
}

const full: Kind = {
  suffix: "",
  names: Object.keys(EXECUTABLES),
  fill: async (folder, site, target) => install(folder, site, await runtimeFor(target)),
};

/** For a system without glibc. Its `deno` starts the real one through a loader of its own. */
const router: Kind = {
  suffix: "-router",
  names: EDGE,
  usualSite: JSON.parse(Deno.readTextFileSync(`${ROOT}/deploy/sites/router.json`)),
  async fill(folder, site, target) {
    const [runtime] = install(folder, site, await runtimeFor(target), EDGE);
    Deno.renameSync(runtime, `${runtime}.real`);
    copyGlibc(target, `${folder}/lib/peppermill/glibc`);
    const loader = `"$libraries/${TARGETS[target].loader}" --library-path "$libraries"`;
    writeExecutable(
      runtime,
      `#!/bin/sh\nlibraries=\${0%/*}/glibc\nexec ${loader} "$0.real" "$@"\n`,
    );
  },
};

const standalone: Kind = {
  suffix: "-standalone",
  names: EDGE,
  fill: (folder, site, target) =>
    Array.fromAsync(EDGE, (name) => compile(name, site, target, `${folder}/bin`)),
};

/** These keep their places, so that the links between them hold. */
const MANUAL = ["README.md", "CHANGELOG.md", "LICENSE", "docs", "deploy"];

/** With these, the same files always give the same archive. */
const TAR = "--sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX";

async function archive(kind: Kind, site: Site, target: Target, path: string): Promise<void> {
  const work = Deno.makeTempDirSync();
  try {
    await kind.fill(`${work}/peppermill`, site, target);
    const permissions = Object.fromEntries(
      kind.names.map((name) => [name, grantsOf(EXECUTABLES[name], site.file)]),
    );
    const files = {
      ...Object.fromEntries(
        kind.names.filter((name) => CEREMONIES[name]).map((
          name,
        ) => [`completions/${name}`, completionScript(name)]),
      ),
      "THIRD-PARTY-LICENSES": await licencesOf(kind.names),
      "permissions.json": `${JSON.stringify(permissions, null, 2)}\n`,
    };
    await capture("cp", ["-r", ...MANUAL, `${work}/peppermill`], { cwd: ROOT });
    Deno.mkdirSync(`${work}/peppermill/completions`);
    for (const [name, text] of Object.entries(files)) {
      Deno.writeTextFileSync(`${work}/peppermill/${name}`, text);
    }
    await capture("tar", ["-czf", path, ...TAR.split(" "), "peppermill"], { cwd: work });
  } finally {
    Deno.removeSync(work, { recursive: true });
  }
}

await task(async () => {
  const text = { type: "string" } as const;
  const { values } = readArguments(HELP, {
    site: text,
    target: { ...text, multiple: true },
    standalone: { type: "boolean" },
    out: text,
  });
  const cwd = values.out ? userPath(values.out) : `${ROOT}/dist/release`;
  Deno.mkdirSync(cwd, { recursive: true });
  const names: string[] = [];
  for (const target of readTargets(values.target ?? ["all"])) {
    for (const kind of [full, router, ...values.standalone ? [standalone] : []]) {
      const name = `peppermill-${VERSION}-${target}${kind.suffix}.tar.gz`;
      const lack = kind === router && missingGlibc(target);
      if (lack && !values.target) {
        console.error(`Left out ${name}. ${lack.message} ${lack.hint}`);
        continue;
      }
      await archive(kind, readSite(values.site, kind.usualSite), target, `${cwd}/${name}`);
      console.log(`${cwd}/${name}  ${(Deno.statSync(`${cwd}/${name}`).size / 1e6).toFixed(1)} MB`);
      names.push(name);
    }
  }
  Deno.writeTextFileSync(`${cwd}/SHA256SUMS`, await capture("sha256sum", names, { cwd }));
});
