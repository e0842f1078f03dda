/** `deno task release [--site FILE] [--target T]… [--standalone] [--out DIR]`: the archives. @module */
import { parseArgs } from "node:util";
import { VERSION } from "../src/platform/version.ts";
import { EDGE, EXECUTABLES } from "../src/site/executables.ts";
import { grantsOf } from "../src/site/grants.ts";
import type { Site } from "../src/site/site.ts";
import { install, writeExecutable } from "./lib/bundle.ts";
import { licencesOf } from "./lib/licences.ts";
import { readSite } from "./lib/site.ts";
import { compile } from "./lib/standalone.ts";
import { copyGlibc, readTargets, runtimeFor, type Target, TARGETS } from "./lib/targets.ts";
import { capture, ROOT, task, userPath } from "./lib/task.ts";

interface Kind {
  suffix: string;
  names: string[];
  usualSite?: string;
  fill(folder: string, site: Site, target: Target): Promise<unknown>;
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
  usualSite: `${ROOT}/deploy/sites/router.json`,
  async fill(folder, site, target) {
    const [runtime] = install(folder, site, await runtimeFor(target), EDGE);
    Deno.renameSync(runtime, `${runtime}.real`);
    copyGlibc(target, `${folder}/lib/peppermill/glibc`);
    const loader = `"$libraries/${TARGETS[target].loader}" --library-path "$libraries"`;
    writeExecutable(
      runtime,
      `#!/bin/sh\nlibraries=\${0%/*}/glibc\nexec ${loader} "$0.real" "$@"\n`,
    );
    Deno.copyFileSync(`${ROOT}/deploy/openwrt/peppermill.init`, `${folder}/peppermill.init`);
  },
};

const standalone: Kind = {
  suffix: "-standalone",
  names: EDGE,
  fill: (folder, site, target) =>
    Array.fromAsync(EDGE, (name) => compile(name, site, target, `${folder}/bin`)),
};

/** With these, the same files always give the same archive. */
const TAR = "--sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX";

async function archive(kind: Kind, site: Site, target: Target, path: string): Promise<void> {
  const work = Deno.makeTempDirSync();
  try {
    await kind.fill(`${work}/peppermill`, site, target);
    const permissions = Object.fromEntries(kind.names.map((name) => [name, grantsOf(name, site)]));
    const files = {
      "LICENSE": Deno.readTextFileSync(`${ROOT}/LICENSE`),
      "THIRD-PARTY-LICENSES": await licencesOf(kind.names, site),
      "permissions.json": `${JSON.stringify(permissions, null, 2)}\n`,
    };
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
  const { values } = parseArgs({
    args: Deno.args,
    options: {
      site: text,
      target: { ...text, multiple: true },
      standalone: { type: "boolean" },
      out: text,
    },
  });
  const cwd = values.out ? userPath(values.out) : `${ROOT}/dist/release`;
  Deno.mkdirSync(cwd, { recursive: true });
  const names: string[] = [];
  for (const target of readTargets(values.target ?? ["all"])) {
    for (const kind of [full, router, ...values.standalone ? [standalone] : []]) {
      const name = `peppermill-${VERSION}-${target}${kind.suffix}.tar.gz`;
      await archive(kind, readSite(values.site ?? kind.usualSite), target, `${cwd}/${name}`);
      console.log(`${cwd}/${name}  ${(Deno.statSync(`${cwd}/${name}`).size / 1e6).toFixed(1)} MB`);
      names.push(name);
    }
  }
  Deno.writeTextFileSync(`${cwd}/SHA256SUMS`, await capture("sha256sum", names, { cwd }));
});
