/** A Worker's token file. Its folder may be the Worker's own, so no link in it is followed. @module */
import {
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  fsyncSync,
  openSync,
  readFileSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname } from "node:path";
import { PeppermillError } from "../../../platform/errors.ts";
import { lookAt, removeIfPresent, syncFolder } from "../../../platform/files.ts";
import { type FileTarget, missingTarget } from "../target.ts";

const LARGEST_FILE = 4096;

const incomingOf = (file: string) => `${dirname(file)}/.${basename(file)}.incoming`;

/** The canonical path of a target, however it was written. Refuses what lies outside the allowed folders. */
export function resolveFile(file: string, allowed: string[]): string {
  try {
    const folder = Deno.realPathSync(dirname(file));
    const roots = allowed.filter(lookAt).map((root) => Deno.realPathSync(root));
    if (roots.some((root) => `${folder}/`.startsWith(`${root}/`))) {
      return `${folder}/${basename(file)}`;
    }
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) throw missingTarget({ file });
    if (!(error instanceof Deno.errors.NotCapable)) throw error;
  }
  const hint = "Add its folder to `workers` in the site.";
  throw new PeppermillError(
    "sandbox_refused",
    `${file} does not lie in ${allowed.join(" or ")}.`,
    hint,
  );
}

/** What the file durably holds. Undefined if its folder does not exist. */
export function readTokenFile(
  { file }: FileTarget,
  allowed: string[],
): { content: string | undefined } | undefined {
  if (!lookAt(dirname(file))) return undefined;
  const info = lookAt(file);
  if (resolveFile(file, allowed) !== file || (info && !info.isFile)) {
    const message = `${file} is not a plain file. Links are not followed.`;
    throw new PeppermillError("unsafe_file", message);
  }
  removeIfPresent(incomingOf(file));
  syncFolder(dirname(file));
  if (!info) return { content: undefined };
  using opened = open(file, constants.O_RDONLY | constants.O_NONBLOCK);
  if (fstatSync(opened.fd).size > LARGEST_FILE) return { content: "too large to be a token" };
  return { content: readFileSync(opened.fd, "utf8") || undefined };
}

/** A reader sees the old file or the new one, whole, and the new one never with another owner or mode. */
export function writeTokenFile({ file, owner, mode }: FileTarget, token: string | undefined): void {
  const incoming = incomingOf(file);
  try {
    if (token === undefined) return removeIfPresent(file);
    using opened = open(incoming, constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL);
    writeFileSync(opened.fd, token);
    if (owner) fchownSync(opened.fd, ...owner.split(":").map(Number) as [number, number]);
    fchmodSync(opened.fd, parseInt(mode, 8));
    fsyncSync(opened.fd);
    Deno.renameSync(incoming, file);
  } catch (error) {
    if ((error as { code?: string }).code !== "EBUSY") throw error;
    const message = `${file} is mounted on its own, and so cannot be replaced.`;
    throw new PeppermillError("target_unavailable", message, "Mount its folder in its place.");
  } finally {
    removeIfPresent(incoming);
    syncFolder(dirname(file));
  }
}

function open(path: string, flags: number): { fd: number } & Disposable {
  const fd = openSync(path, flags | constants.O_NOFOLLOW, 0o600);
  return { fd, [Symbol.dispose]: () => closeSync(fd) };
}
