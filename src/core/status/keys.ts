/** Peppers: their files, their backups, and the gates that have them. @module */
import { quote } from "../../platform/shell.ts";
import { inspect, isLost, keysOnDisk, proveBackup, recopyAdvice } from "../keys/copies.ts";
import { gatesLacking } from "../keys/distribution.ts";
import { type Copies, type Key, MOST_KEYS, ROLES } from "../keys/key.ts";
import { hasMaterial } from "../keys/restore.ts";
import { blockersOf, describeBlockers, LEAST_RETENTION } from "../keys/retention.ts";
import { missingBackup, requireMounted, usableReservation } from "../keys/room.ts";
import { isWeak } from "../keys/strength.ts";
import { drainFix, isInUse, writeOffFix } from "./drain.ts";
import {
  type Check,
  type Finding,
  finding,
  fromError,
  run,
  type StatusHome,
  type StatusTx,
} from "./finding.ts";

/** Most fixes need a sound active pepper, so its findings come first. */
export async function keyChecks(home: StatusHome, now: number): Promise<Check[]> {
  const { keys, reserved } = await home.store.read(async (tx) => (
    { keys: await tx.keys.list(true), reserved: await tx.keys.reserved() }
  ));
  const activeFirst = keys.toSorted((a, b) => +(b.state === "active") - +(a.state === "active"));
  return [
    ...activeFirst.map((key) => () => checkFiles(home, key, keys)),
    ...keys.map((key) => () => checkState(home, key, keys)),
    () => checkKeyring(home, keys.filter(({ state }) => state !== "destroyed"), reserved),
    () => checkGates(home, keys),
    () => checkOutlived(home, keys, now),
  ];
}

async function* checkFiles(home: StatusHome, key: Key, keys: Key[]): AsyncGenerator<Finding> {
  if (!hasMaterial(key)) return;
  const { keyId, state } = key;
  const seen = ROLES.map((role) => ({ role, ...inspect(home[role], key) }));
  const level = state === "staged" || seen[0].condition === "ok" ? "warning" : "critical";
  const fault = seen.find(({ fault }) => fault)?.fault;
  if (fault) return yield fromError(level, fault);
  if (isLost(home, key)) {
    const next = await fixUnlessBlocked(home, key, keys, (tx) => writeOffFix(tx, key));
    const fix = `Mount the backup device, or put another copy in ${home.backup.path}, and look ` +
      `again. Go on only if there is none. ${next}`;
    return yield { level, code: "key_lost", message: `Pepper ${keyId} has no good copy.`, fix };
  }

  const bad = seen.find(({ condition }) => condition !== "ok");
  if (bad) {
    const folder = home[bad.role];
    const code = "key_unavailable";
    if (bad.condition === "altered") {
      const message =
        `The file of pepper ${keyId} in ${folder.path} is not what the catalog recorded.`;
      return yield { level, code, message, fix: recopyAdvice(folder, keyId) };
    }
    if (bad.role === "backup") return yield fromError(level, missingBackup(home, key));
    const message = `Pepper ${keyId} is missing from ${folder.path}.`;
    return yield finding(level, code, message, `peppermill key restore ${keyId}`);
  }
  proveBackup(home, key);
  if (home.keyring.locate(keyId).device !== home.backup.locate(keyId).device) return;
  yield {
    level: "note",
    code: "backup_on_same_device",
    message: `${home.backup.path} is on the keyring's device, so one failure can take both.`,
    fix: "Mount another device there, or name one as folders.backup in the site; then run " +
      "`peppermill key restore`.",
  };
}

async function* checkState(home: StatusHome, key: Key, keys: Key[]): AsyncGenerator<Finding> {
  const { keyId, state } = key;
  const discard = `peppermill-gc discard ${keyId}`;
  if (state === "recovery_required") {
    yield {
      level: "critical",
      code: "key_unbound",
      message: `Imported pepper ${keyId} has no material, so its credentials are unavailable.`,
      fix:
        `Bind its file with one of its tokens, as \`peppermill key bind ${keyId} --help\` shows.`,
    };
  }
  if (state === "destroying") {
    const message = `The destruction of pepper ${keyId} is not finished.`;
    yield finding("warning", "destruction_open", message, discard);
  }
  if (!hasMaterial(key) || !isBackedUp(home, key)) return;

  if (isWeak(key)) {
    if (state === "retired" && !await home.store.read((tx) => isInUse(tx, key))) return;
    const message = `Pepper ${keyId} is empty or all zero, so it is no secret.`;
    const fix = state === "staged"
      ? run(discard)
      : await fixUnlessBlocked(home, key, keys, (tx) => drainFix(tx, key));
    yield { level: "warning", code: "key_weak", message, fix };
  } else if (state === "staged") {
    // Until every gate has it, the finding about those gates says what to do.
    if ((await home.store.read((tx) => gatesLacking(tx, keyId))).length > 0) return;
    const message = `Pepper ${keyId} is staged and not active.`;
    yield finding("warning", "key_staged", message, `peppermill key activate ${keyId}`);
  }
}

/** Gives `fix`, unless its commands would be refused for the state of another pepper's files. */
async function fixUnlessBlocked(
  home: StatusHome,
  { state }: Key,
  keys: Key[],
  fix: (tx: StatusTx) => Promise<string>,
): Promise<string> {
  try {
    if (state === "active") requireMounted(home, keys);
    else keys.filter((key) => key.state === "active").forEach((key) => proveBackup(home, key));
  } catch {
    return "First mend the files of the other peppers.";
  }
  return await home.store.read(fix);
}

function isBackedUp(copies: Copies, key: Key): boolean {
  return ROLES.every((role) => inspect(copies[role], key).condition === "ok");
}

async function* checkKeyring(
  home: StatusHome,
  keys: Key[],
  reserved: string[],
): AsyncGenerator<Finding> {
  if (!keys.some(({ state }) => state === "active")) {
    yield finding("critical", "no_active_key", "No pepper is active.", "peppermill init");
  }
  const onDisk = keysOnDisk(home);
  const resumable = usableReservation(home, reserved);
  const orphans = onDisk.filter((id) => !keys.some(({ keyId }) => keyId === id));
  for (const orphan of orphans) {
    const message = `There is a file for pepper ${orphan}, which the catalog does not hold.`;
    const discard = `peppermill-gc discard ${quote(orphan)}`;
    yield orphan === resumable
      ? finding("warning", "rotation_interrupted", message, "peppermill key rotate")
      : {
        level: "warning",
        code: "key_orphaned",
        message,
        fix: `If no other database or backup needs it, run \`${discard}\`.`,
      };
  }
  const retired = keys.filter((key) => key.state === "retired" && isBackedUp(home, key));
  if (retired.length === 0 || onDisk.length - orphans.length < MOST_KEYS) return;
  yield {
    level: "warning",
    code: "keyring_full",
    message: "The keyring is full, so the next rotation will be refused.",
    fix: await home.store.read((tx) => makeRoomFix(tx, retired)),
  };
}

/** Destroys a retired pepper if one may go, and otherwise brings the oldest nearer to that. */
async function makeRoomFix(tx: StatusTx, retired: Key[]): Promise<string> {
  for (const key of retired) {
    if ((await blockersOf(tx, key, LEAST_RETENTION)).length > 0) continue;
    return `Unless a database backup still needs it, run \`peppermill-gc key ${key.keyId}\`.`;
  }
  const [oldest] = retired;
  if (await isInUse(tx, oldest)) return drainFix(tx, oldest);
  const blockers = await blockersOf(tx, oldest, LEAST_RETENTION);
  return `Pepper ${oldest.keyId} can be destroyed after ${describeBlockers(blockers)}.`;
}

async function* checkGates(home: StatusHome, keys: Key[]): AsyncGenerator<Finding> {
  const gates = await home.store.read(async (tx) => await tx.gates?.() ?? []);
  for (const key of keys) {
    const { keyId, state } = key;
    const names = (hasIt: boolean) =>
      gates.filter(({ keyIds }) => keyIds.includes(keyId) === hasIt).map(({ name }) => name);
    const [having, lacking] = [names(true).join(", "), names(false).join(", ")];
    if (hasMaterial(key) && lacking) {
      const level = state === "staged" ? "warning" : "critical";
      const message = `Pepper ${keyId} is ${state}, and these gates lack it: ${lacking}.`;
      const fix = `Copy ${keyId}.pepper into their keyrings.`;
      yield { level, code: "key_not_distributed", message, fix };
    } else if (state === "destroyed" && having) {
      const message = `Pepper ${keyId} is destroyed, and these gates have it: ${having}.`;
      const fix = `Delete ${keyId}.pepper from their keyrings.`;
      yield { level: "warning", code: "key_lingers", message, fix };
    }
  }
}

/** Only a clock that was wrongly confirmed, or an old backup, leaves a live credential on a destroyed pepper. */
async function* checkOutlived(home: StatusHome, keys: Key[], now: number): AsyncGenerator<Finding> {
  for (const key of keys.filter(({ state }) => state === "destroyed")) {
    const filter = { key: key.keyId, liveAt: now, limit: 1 };
    if ((await home.store.read((tx) => tx.credentials.list(filter))).length === 0) continue;
    const message = `Pepper ${key.keyId} is destroyed, and has credentials that have not ended.`;
    const fix = await fixUnlessBlocked(home, key, keys, (tx) => drainFix(tx, key));
    yield { level: "critical", code: "key_outlived", message, fix };
  }
}
