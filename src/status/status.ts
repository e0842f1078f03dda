/** "Am I safe?": everything that could lock somebody out, each with the command that mends it. @module */
import { clockFault } from "../core/clock.ts";
import { explain } from "../core/errors.ts";
import { DAY, HOUR } from "../core/time.ts";
import { type HandoverHome, type HandoverTx, OPEN_STATES } from "../handover/handover.ts";
import { unsettled } from "../handover/settle.ts";
import { dueAt } from "../handover/view.ts";
import { inspect, keysOnDisk, proveBackup } from "../keys/copies.ts";
import { type Copies, type Key, MOST_KEYS, ROLES } from "../keys/key.ts";
import { readMaterial } from "../keys/pepper.ts";
import type { ReferenceTx } from "../keys/references.ts";
import { adviceForLost, hasMaterial } from "../keys/restore.ts";

/** `critical`: tokens fail now. `warning`: they will, or one more fault would do it. */
const LEVELS = ["critical", "warning", "note"] as const;

export interface Finding {
  level: typeof LEVELS[number];
  code: string;
  message: string;
  fix: string | null;
}

export interface StatusTx extends HandoverTx, ReferenceTx {
  countExpiring(from: number, to: number, limit: number): Promise<number>;
}

export type StatusHome = HandoverHome<StatusTx> & Copies;

export type Check = () => Iterable<Finding> | AsyncIterable<Finding> | Promise<Finding[]>;

const MOST_COUNTED = 1000;

/** Worst first. A check that cannot run is a finding itself. */
export async function examine(
  home: StatusHome,
  expiringWithin: number,
  own: Check[],
): Promise<Finding[]> {
  const { keys, reserved, now, mark } = await home.store.read(async (tx) => (
    { keys: await tx.keys.list(true), reserved: await tx.keys.reserved(), ...await tx.clock() }
  ));
  const checks: Check[] = [
    () => checkClock(now, mark),
    ...keys.map((key) => () => checkKey(home, key)),
    () => checkKeyring(home, keys.filter(({ state }) => state !== "destroyed"), reserved),
    () => checkGates(home, keys),
    () => checkOutlived(home, keys, now),
    () => checkHandovers(home, now),
    () => checkExpiry(home, now, expiringWithin),
    ...own,
  ];
  const findings: Finding[] = [];
  for (const check of checks) {
    try {
      for await (const finding of await check()) findings.push(finding);
    } catch (error) {
      findings.push(fromError("warning", error));
    }
  }
  return LEVELS.flatMap((level) => findings.filter((finding) => finding.level === level))
    .filter(({ message }, i, all) => all.findIndex((other) => other.message === message) === i);
}

function* checkClock(now: number, mark: number | null): Generator<Finding> {
  const fault = clockFault(now, mark);
  if (fault) yield fromError(now < mark! ? "critical" : "warning", fault);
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

async function* checkHandovers(home: StatusHome, now: number): AsyncGenerator<Finding> {
  const { ids, foreign } = await unsettled(home, MOST_COUNTED);
  if (ids.length + foreign.length > 0) {
    const message = `Handovers left half done: ${many(ids.length + foreign.length)}.`;
    yield finding("warning", "handover_interrupted", message, "peppermill rollover resume");
  }
  const all = await home.store.read((tx) =>
    tx.handovers.list({ states: OPEN_STATES, limit: MOST_COUNTED })
  );
  const open = all.filter(({ courier }) => courier === home.courier.name);
  const slow = all.filter((one) =>
    !open.includes(one) && now > (dueAt(one) ?? one.createdAt) + HOUR
  );
  if (slow.length > 0) {
    const message = `Workers' deliveries that have not moved for an hour: ${many(slow.length)}.`;
    yield finding("warning", "delivery_waiting", message, "peppermill-deliver recover");
  }
  const due = open.filter((one) => (dueAt(one) ?? Infinity) <= now);
  if (due.length > 0) {
    const message = `Rollovers past their overlap: ${many(due.length)}.`;
    yield finding("warning", "rollover_due", message, "peppermill rollover complete --due");
  }
  if (open.length > 0) {
    const stale = open.some(({ state, createdAt }) =>
      state !== "acknowledged" && now - createdAt > 7 * DAY
    );
    const message = `Open rollovers: ${many(open.length)}${
      stale ? ", some unacknowledged for a week" : ""
    }.`;
    yield finding(stale ? "warning" : "note", "rollover_open", message, "peppermill rollover list");
  }
  for (const { handoverId } of open.filter(({ state }) => state === "published")) {
    if (await home.courier.read(handoverId)) continue;
    yield {
      level: "note",
      code: "token_gone",
      message: `${home.courier.address(handoverId)} is gone, and was not acknowledged.`,
      fix: `If its holder does not have it, run \`peppermill rollover abort ${handoverId}\`.`,
    };
  }
}

async function* checkExpiry(
  home: StatusHome,
  now: number,
  within: number,
): AsyncGenerator<Finding> {
  const count = await home.store.read((tx) => tx.countExpiring(now, now + within, MOST_COUNTED));
  if (count === 0) return;
  const days = `${Math.ceil(within / DAY)}d`;
  yield {
    level: "warning",
    code: "credentials_expiring",
    message: `Credentials that expire within ${days}: ${many(count)}.`,
    fix: `Find them with \`peppermill credential list --expiring ${days}\`, and renew each with ` +
      "`peppermill rollover start ID --expires 365d`.",
  };
}

function finding(level: Finding["level"], code: string, message: string, command: string): Finding {
  return { level, code, message, fix: `Run \`${command}\`.` };
}

function fromError(level: Finding["level"], error: unknown): Finding {
  const { code, message, hint } = explain(error);
  return { level, code, message, fix: hint };
}

function many(count: number): string {
  return count < MOST_COUNTED ? `${count}` : `${MOST_COUNTED} or more`;
}
