import { PeppermillError } from "../core/errors.ts";
import { bestTime, type Caller, type Done, mutate } from "../core/mutation.ts";
import { formatOptional } from "../core/time.ts";
import { inspect, keysOnDisk } from "./copies.ts";
import { type KeyHome, ROLES } from "./key.ts";
import { hasMaterial } from "./restore.ts";

export interface Reconciled {
  /** The time of the last change that the database knows. */
  asOf: string | null;
  /** In the database, and not in the keyring. */
  missingKeys: string[];
  /** On disk, and not in the database. */
  unknownKeys: string[];
}

/** Compares a database that is about to be restored with the key files, and audits the restore. */
export function acceptRestored(
  home: KeyHome,
  caller: Caller,
  request: { withoutKeys: boolean },
): Promise<Done<Reconciled>> {
  const action = "database.restore";
  return mutate(home.store, { caller, operation: action, request }, async (tx) => {
    const keys = (await tx.keys.list()).filter(hasMaterial);
    const found = keys.some((key) =>
      ROLES.some((role) => inspect(home[role], key).condition === "ok")
    );
    if (!found && !request.withoutKeys) {
      throw new PeppermillError(
        "key_unavailable",
        `None of this database's keys (${keys.map(({ keyId }) => keyId).join(", ")}) is in ` +
          `${home.keyring.path} or ${home.backup.path}, so none of its tokens would verify.`,
        "Put the key backup in place, restore again, then run `peppermill key restore`. " +
          "If the keys are gone for good, add `--without-keys`.",
      );
    }
    const result = {
      asOf: formatOptional((await tx.clock()).mark),
      missingKeys: keys.filter((key) => inspect(home.keyring, key).condition !== "ok")
        .map(({ keyId }) => keyId),
      unknownKeys: keysOnDisk(home).filter((id) => !keys.some(({ keyId }) => keyId === id)),
    };
    return { result, events: [{ action, detail: result }] };
  }, bestTime);
}
