/** The licences of what executables carry. @module */
import { resolve } from "node:path";
import { readableStockBundle } from "./bundle.ts";
import { DENO_VERSION, npmFolder } from "./targets.ts";
import { ROOT } from "./task.ts";

/** A bundle that is not minified names each file that went into it. */
const PACKAGE_FOLDER = /^\/\/ (.*\/npm\/[^/]+\/(?:@[^/]+\/)?[^/]+\/[^/]+)\//gm;

export async function licencesOf(names: string[]): Promise<string> {
  const folders = names.flatMap((name) =>
    Array.from(
      readableStockBundle(name).matchAll(PACKAGE_FOLDER),
      ([, folder]) => resolve(ROOT, folder),
    )
  );
  const all = [await npmFolder("deno", DENO_VERSION), ...[...new Set(folders)].sort()];
  return all.map(notice).join("\n\n");
}

function notice(folder: string): string {
  const read = (name: string) => Deno.readTextFileSync(`${folder}/${name}`).trim();
  const { name, version, license } = JSON.parse(read("package.json"));
  const texts = Array.from(Deno.readDirSync(folder), ({ name }) => name).sort()
    .filter((name) => /^((un)?licen[sc]e|notice)/i.test(name)).map(read);
  const text = texts.join("\n\n") ||
    `The package has no text: see https://spdx.org/licenses/${license}`;
  return `==== ${name} ${version}, under ${license}\n\n${text}\n`;
}
