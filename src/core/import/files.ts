/** Files in the import folder. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { lookAt } from "../../platform/files.ts";

/** Refuses a path that is missing, or that leaves the folder through a link. */
export function requireFile(folder: string, path: string): Deno.FileInfo {
  const info = lookAt(path);
  if (info?.isFile && Deno.realPathSync(path).startsWith(`${Deno.realPathSync(folder)}/`)) {
    return info;
  }
  throw new PeppermillError(
    "invalid_input",
    info ? `${path} is not a plain file inside ${folder}.` : `There is no file ${path}.`,
    `Copy it into ${folder}. Links are not followed.`,
  );
}

/** Where a QingLong keyring keeps a pepper. */
export function pepperPath(keyring: string, keyId: string): string {
  const bytes = new TextEncoder().encode(keyId);
  const name = bytes.toBase64({ alphabet: "base64url", omitPadding: true });
  return `${keyring.replace(/\/+$/, "")}/${name}.pepper`;
}

/** Reads a QingLong pepper file: 43 characters of base64url. */
export function readPepperFile(folder: string, path: string): Uint8Array {
  const text = requireFile(folder, path).size < 64 ? Deno.readTextFileSync(path).trim() : "";
  if (/^[\w-]{43}$/.test(text)) return Uint8Array.fromBase64(text, { alphabet: "base64url" });
  throw new PeppermillError(
    "invalid_input",
    `${path} is not a QingLong pepper file, which holds 43 characters of base64url.`,
  );
}
