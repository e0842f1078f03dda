/** Makes a home, and rotates and restores its keys. Destroying one takes `peppermill-gc`. @module */
import { keyFolders } from "../core/files/key_folder.ts";
import { keysOnDisk } from "../core/keys/copies.ts";
import { type Restored, restoreKey } from "../core/keys/restore.ts";
import { type Activated, initialize, rotateKey } from "../core/keys/rotate.ts";
import type { Done } from "../core/ledger/mutation.ts";
import { createDatabase } from "../core/sqlite/create.ts";
import { Id, parse } from "../platform/fields.ts";
import { type ChangeOptions, type HomeLocation, siteOf } from "./home.ts";
import { openWriter } from "./writer.ts";

export type { Activated, ChangeOptions, HomeLocation };

export interface Keys extends Disposable {
  /** Makes the database and the first key. Calling it again changes nothing. */
  init(options?: ChangeOptions): Promise<Done<Activated>>;
  /** Makes a new key the active one. Existing tokens keep working. */
  rotate(options?: ChangeOptions): Promise<Done<Activated>>;
  /** Copies a missing key file back from the backup, or remakes its backup. */
  restore(keyId: string, options?: ChangeOptions): Promise<Done<Restored>>;
}

export function openKeys(location: HomeLocation): Keys {
  const site = siteOf(location);
  const { store, change, [Symbol.dispose]: close } = openWriter(site);
  const home = {
    store,
    ...keyFolders(site),
  };
  return {
    init: (options = {}) =>
      change({}, options, async (caller) => {
        await createDatabase(site, keysOnDisk(home));
        return initialize(home, caller);
      }),
    rotate: (options = {}) => change({}, options, (caller) => rotateKey(home, caller, {})),
    restore: (keyId, options = {}) =>
      change({}, options, (caller) => restoreKey(home, caller, parse(Id, keyId, "The key ID"))),
    [Symbol.dispose]: close,
  };
}
