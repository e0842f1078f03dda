/** Peppers: their files, their backups, and the gates that have them. @module */
import { inspect, keysOnDisk, proveBackup } from "../keys/copies.ts";
import { type Copies, type Key, MOST_KEYS, ROLES } from "../keys/key.ts";
import { readMaterial } from "../keys/pepper.ts";
import { adviceForLost, hasMaterial } from "../keys/restore.ts";
import { type Check, type Finding, finding, fromError, type StatusHome } from "./finding.ts";

export async function keyChecks(home: StatusHome, now: number): Promise<Check[]> {
  const [keys, reserved] = await home.store.read(async (tx) =>
    [await tx.keys.list(true), await tx.keys.reserved()] as const
  );
  return [
    ...keys.map((key) => () => checkKey(home, key)),
    () => checkKeyring(home, keys.filter(({ state }) => state !== "destroyed"), reserved),
    () => checkGates(home, keys),
    () => checkOutlived(home, keys, now),
  ];
}

function* checkKey(copies: Copies, key: Key): Generator<Finding> {
  const { keyId, state } = key;
  if (state === "recovery_required") {
    const message = `Imported key ${keyId} has no material, so its credentials are unavailable.`;
    yield finding("critical", "key_unbound", message, `peppermill key bind ${keyId} --help`);
  }
  if (state === "destroying") {
    const message = `The destruction of key ${keyId} is not finished.`;
    const fix = `Run \`peppermill-gc key ${keyId}\`, or \`discard\`, again as it was begun.`;
    yield { level: "warning", code: "destruction_open", message, fix };
  }
  if (state === "staged") {
    const message = `Key ${keyId} is staged and not active.`;
    yield finding("warning", "key_staged", message, `peppermill key activate ${keyId}`);
  }
  if (!hasMaterial(key)) return;
  const level = state === "staged" ? "warning" : "critical";
  if (
    ROLES.every((role) => ["missing", "altered"].includes(inspect(copies[role], key).condition))
  ) {
    yield {
      level,
      code: "key_lost",
      message: `Key ${keyId} has no good copy.`,
      fix: adviceForLost(key),
    };
    return;
  }
  try {
    readMaterial(copies.keyring, key).fill(0);
  } catch (error) {
    yield fromError(level, error);
    return;
  }
  proveBackup(copies, key);
  if (copies.keyring.locate(keyId).device !== copies.backup.locate(keyId).device) return;
  yield {
    level: "note",
    code: "backup_on_same_device",
    message: `${copies.backup.path} is on the keyring's device, so one failure can take both.`,
    fix: "Mount another device there, or set `folders.backup` in the site; then run " +
      "`peppermill key restore`.",
  };
}

function* checkKeyring(copies: Copies, keys: Key[], reserved?: string): Generator<Finding> {
  if (!keys.some(({ state }) => state === "active")) {
    yield finding("critical", "no_active_key", "No key is active.", "peppermill init");
  }
  const onDisk = keysOnDisk(copies);
  for (const orphan of onDisk.filter((id) => !keys.some(({ keyId }) => keyId === id))) {
    const message = `There is a file for key ${orphan}, which the catalog does not hold.`;
    yield orphan === reserved
      ? finding("warning", "rotation_interrupted", message, "peppermill key rotate")
      : {
        level: "warning",
        code: "key_orphaned",
        message,
        fix: `If no other database or backup needs it, run \`peppermill-gc discard ${orphan}\`.`,
      };
  }
  const oldest = keys.find(({ state }) => state === "retired");
  if (oldest && onDisk.length >= MOST_KEYS) {
    const message = "The keyring is full, so the next rotation will be refused.";
    yield finding(
      "warning",
      "keyring_full",
      message,
      `peppermill-gc key ${oldest.keyId} --dry-run`,
    );
  }
}

async function* checkGates(home: StatusHome, keys: Key[]): AsyncGenerator<Finding> {
  const gates = await home.store.read(async (tx) => await tx.gates?.() ?? []);
  for (const key of keys.filter((key) => hasMaterial(key) || key.state === "destroyed")) {
    const [{ keyId, state }, needed] = [key, hasMaterial(key)];
    const names = gates.filter(({ keyIds }) => keyIds.includes(keyId) !== needed)
      .map(({ name }) => name).join(", ");
    if (!names) continue;
    yield {
      level: needed && state !== "staged" ? "critical" : "warning",
      code: needed ? "key_not_distributed" : "key_lingers",
      message: `Key ${keyId} is ${state}, and these gates ${
        needed ? "lack" : "have"
      } it: ${names}.`,
      fix: `${needed ? "Copy" : "Delete"} ${keyId}.pepper ${
        needed ? "into" : "from"
      } their keyrings.`,
    };
  }
}

/** Only a clock that ran ahead, or an old backup, leaves a live credential on a destroyed key. */
async function* checkOutlived(home: StatusHome, keys: Key[], now: number): AsyncGenerator<Finding> {
  for (const { keyId } of keys.filter(({ state }) => state === "destroyed")) {
    const filter = { key: keyId, liveAt: now, limit: 1 };
    if ((await home.store.read((tx) => tx.credentials.list(filter))).length === 0) continue;
    const message = `Key ${keyId} is destroyed, and has credentials that have not ended.`;
    yield finding("critical", "key_outlived", message, `peppermill rollover start --key ${keyId}`);
  }
}
