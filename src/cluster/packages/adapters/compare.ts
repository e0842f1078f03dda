/** Whether a folder still holds exactly what was unpacked into it. @module */
import { dirname } from "node:path";
import type { Entry, Sink } from "../bundle.ts";
import { bytesOf, MANIFEST_NAME } from "../formats.ts";
import type { Evidence } from "../resolve.ts";

/** Verifies a package, and gives its files to `sink` on the way. */
export type Fill = (sink: Sink) => Promise<Evidence>;

/** Names one path in `folder` that is altered, missing or not of the package, if there is one. */
export async function findDifference(folder: string, fill: Fill): Promise<string | undefined> {
  const found = new Map(walk(folder, "."));
  const expected = new Set(["."]);
  let altered: string | undefined;

  const compare: Sink = (entry) => {
    const { path } = entry;
    for (let part = path; !expected.has(part); part = dirname(part)) expected.add(part);
    const intact = !altered && isAsDeclared(found.get(path), entry);
    if (!intact) altered ??= path;
    const content = intact ? Deno.readFileSync(`${folder}/${path}`) : undefined;
    let at = 0;
    return {
      write(piece) {
        if (content && piece.some((byte, i) => byte !== content[at + i])) altered ??= path;
        at += piece.length;
      },
      [Symbol.dispose]() {},
    };
  };

  const manifest = bytesOf((await fill(compare)).manifest);
  compare({ path: MANIFEST_NAME, size: manifest.length, executable: false }).write(manifest);
  const [stray] =
    found.entries().find(([path, info]) =>
      !expected.has(path) || (!info.isFile && modeOf(info) !== 0o755)
    ) ?? [];
  return stray ?? altered;
}

/** A file with a second name could be changed from outside the folder. */
function isAsDeclared(info: Deno.FileInfo | undefined, { size, executable }: Entry): boolean {
  return !!info?.isFile && info.nlink === 1 && info.size === size &&
    modeOf(info) === (executable ? 0o755 : 0o644);
}

function modeOf({ mode }: Deno.FileInfo): number {
  return mode! & 0o7777;
}

/** It follows no link, and enters no folder whose mode was changed, which it might not be able to. */
function* walk(root: string, path: string): Generator<[string, Deno.FileInfo]> {
  const full = path === "." ? root : `${root}/${path}`;
  const info = Deno.lstatSync(full);
  yield [path, info];
  if (!info.isDirectory || modeOf(info) !== 0o755) return;
  for (const { name } of Deno.readDirSync(full)) {
    yield* walk(root, path === "." ? name : `${path}/${name}`);
  }
}
