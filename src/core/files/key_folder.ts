import { lookAtPrivate, namesIn, publish } from "../../platform/files.ts";
import type { Site } from "../../site/site.ts";
import type { Copies, KeyFolder } from "../keys/key.ts";
import { keyReader, SUFFIX } from "./key_reader.ts";

/** The keyring or its backup: a private folder of pepper files, which says nothing of their states. */
export function keyFolder(path: string): KeyFolder {
  const reader = keyReader(path);
  return {
    path,
    read: (keyId) => lookAtPrivate(path, "folder") && reader.read(keyId),
    list: () => namesIn(path, SUFFIX),
    locate(keyId) {
      const { dev, ino } = Deno.lstatSync(`${path}/${keyId}${SUFFIX}`);
      return { device: dev, inode: ino! };
    },
    put: (keyId, material) => publish(path, keyId + SUFFIX, material),
  };
}

export function keyFolders({ folders }: Pick<Site, "folders">): Copies {
  return { keyring: keyFolder(folders.keyring), backup: keyFolder(folders.backup) };
}
