import { lookAtPrivate } from "../../platform/files.ts";
import { readHanded } from "../../platform/input.ts";
import type { KeyReader } from "../keys/key.ts";
import { KEY_BYTES } from "../keys/pepper.ts";

/** A pepper's file is `<pepper ID>.pepper`, and holds the 32 bytes and nothing else. */
export const SUFFIX = ".pepper";

/** Reads one named pepper at a time. It never lists the folder, and keeps nothing. */
export function keyReader(path: string): KeyReader {
  return {
    path,
    read(keyId) {
      const file = `${path}/${keyId}${SUFFIX}`;
      const info = lookAtPrivate(file, "file");
      if (!info) return undefined;
      // A file of another size is no pepper, and may be huge. Empty material matches no digest.
      return info.size === KEY_BYTES ? Deno.readFileSync(file) : new Uint8Array();
    },
  };
}

/** For a cluster's gate, whose files may be a mounted Secret. The catalog's digest checks them. */
export function handedKeyReader(path: string): KeyReader {
  return { path, read: (keyId) => readHanded(`${path}/${keyId}${SUFFIX}`, KEY_BYTES) };
}
