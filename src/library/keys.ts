/** Makes a home, and rotates and restores its peppers. Destroying one takes `peppermill-gc`. @module */
import { keyFolders } from "../core/files/key_folder.ts";
import { keysOnDisk } from "../core/keys/copies.ts";
import type { Restored } from "../core/keys/restore.ts";
import type { Activated } from "../core/keys/rotate.ts";
import type { Done } from "../core/ledger/mutation.ts";
import { init, restorePepper, rotatePepper } from "../core/operations/keys.ts";
import { createDatabase } from "../core/sqlite/create.ts";
import { type ChangeOptions, type HomeLocation, siteOf } from "./home.ts";
import { openWriter } from "./writer.ts";

export type { Activated, ChangeOptions, HomeLocation };

export interface Keys extends Disposable {
  /** Makes the database and the first pepper. Calling it again changes nothing. */
  init(options?: ChangeOptions): Promise<Done<Activated>>;
  /** Makes a new pepper the active one. Existing tokens keep working. */
  rotate(options?: ChangeOptions): Promise<Done<Activated>>;
  /** Copies a missing pepper back from the backup, or remakes its backup. */
  restore(keyId: string, options?: ChangeOptions): Promise<Done<Restored>>;
}

export function openKeys(location: HomeLocation): Keys {
  const site = siteOf(location);
  const copies = keyFolders(site);
  const prepare = () => createDatabase(site, keysOnDisk(copies));
  const { call, ...handle } = openWriter(site, { ...copies, prepare });
  return {
    ...handle,
    init: (options) => call(init, options),
    rotate: (options) => call(rotatePepper, options),
    restore: (keyId, options) => call(restorePepper, { ...options, keyId }),
  };
}
