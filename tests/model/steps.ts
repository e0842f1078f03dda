// Everything that an operator, a holder or the world can do. Each step gives something true if it
// took effect, and does nothing at all where it does not apply.
import assert from "node:assert/strict";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { parseToken } from "../../src/core/credentials/token.ts";
import { NEVER } from "../../src/platform/time.ts";
import { timeOn } from "./model.ts";

export const STEPS = {};

/** The steps in which nobody asks for a holder's access to end, so that no holder may lose it. */
export const GENTLE = new Set();

const step = (name, weight, take) => STEPS[name] = { weight, take };
const gentle = (name, weight, take) => GENTLE.add(name) && step(name, weight, take);

// Whole days pass, so these end half a day from any step.
const LIFETIMES = ["36h", "252h", "2412h", "never", "8772h", "8772h"];
const USERS = ["user:a", "user:b", "user:c"];
const WORKERS = ["x", "y"];

const known = (s) => s.model.tokens.filter((token) => !token.lost);
const credential = (s) =>
  s.recent(s.chance(0.8) ? known(s).filter((one) => s.model.stands(one)) : known(s));
const open = (s) => s.rollovers.filter(({ closed_at }) => closed_at === null);
const rollover = (s, isOutbox) =>
  s.recent(
    (s.chance(0.9) ? open(s) : s.rollovers).filter(({ courier }) =>
      (courier === "outbox") === isOutbox
    ),
  );
const tokenOf = (s, { credential_id }) => s.model.tokens.findLast(({ id }) => id === credential_id);
const retired = (s) => s.pick(s.keys.filter(({ state }) => state === "retired"))?.key_id;
const onCluster = (s) => s.place.store === "cluster";
const remove = (s, name) => rmSync(s.path(name), { recursive: true, force: true });

// Credentials.

step("issue", 10, async (s) => {
  const later = s.chance(0.2)
    ? ` --not-before ${new Date(timeOn(s.model.days + 100.5)).toISOString()}`
    : "";
  const line = `credential issue --subject ${s.pick(USERS)} --expires ${s.pick(LIFETIMES)}${later}`;
  const issued = await s.change(line + (s.chance(0.2) ? " --outbox" : ""));
  return issued && "token" in issued ? s.learnShown(issued) : issued;
});

step("import", 2, async (s) => {
  const n = s.pick([1, 2, 3, 4]);
  const key = `sk_example_${n}_q7Rw2mZk9Lp4Vt8c`;
  const done = await s.change("import keys", { stdin: `subject,key\napi_app:${n},${key}\n` });
  // A replay of an import that a restore undid is a new one.
  return done && s.learn(key, parseToken(key).lookupId);
});

step("rotate", 4, async (s) => {
  const old = credential(s);
  const rotated = old && await s.change(`credential rotate ${old.id}`);
  if (rotated) s.model.endTokens(old.id);
  return rotated && s.learnShown(rotated);
});

/** The successor of an open rollover goes with its predecessor, unless it is kept. */
function revoked(s, id, keepSuccessor) {
  s.model.revoke(id);
  const next = !keepSuccessor && open(s).find(({ predecessor_id }) => predecessor_id === id);
  if (next) s.model.revoke(next.credential_id);
  return true;
}

step("revoke", 3, async (s) => {
  const { id } = credential(s) ?? {};
  return id && await s.change(`credential revoke ${id}`, { must: true }) && revoked(s, id);
});

async function revokeOneSide(s, chosen) {
  const id = chosen && (s.chance(0.6) && chosen.predecessor_id || chosen.credential_id);
  const keep = s.chance(0.5) ? " --keep-successor" : "";
  return id && await s.change(`credential revoke ${id}${keep}`, { must: true }) &&
    revoked(s, id, keep);
}

step("revoke one side of a rollover", 4, (s) => revokeOneSide(s, s.pick(open(s))));

step("revoke a subject", 1, async (s) => {
  const { subject } = credential(s) ?? {};
  if (!USERS.includes(subject)) return;
  const stored = await s.place.rows(`SELECT * FROM credentials WHERE subject = '${subject}'`);
  await s.change(`credential revoke --subject ${subject}`, { must: true });
  if (stored.every(({ state }) => state === "revoked")) return false;
  // Also those that only another backup holds.
  for (const { id } of s.model.tokens.filter((token) => token.subject === subject)) {
    s.model.revoke(id);
  }
  for (const { credential_id } of stored) s.model.revoke(credential_id);
  return true;
});

step("disable", 1, async (s) => {
  const { subject } = credential(s) ?? {};
  return subject && await s.change(`identity disable ${subject}`, { must: true }) &&
    s.model.disabled.add(subject);
});

step("enable", 4, async (s) => {
  const subject = s.pick([...s.model.disabled]);
  return subject && await s.change(`identity enable ${subject}`) &&
    s.model.disabled.delete(subject);
});

// Rollovers.

gentle("start a rollover", 7, (s) => {
  const overlap = s.pick(["", " --overlap 0s", " --overlap 36h"]);
  const expires = s.chance(0.5) ? ` --expires ${s.pick(LIFETIMES.slice(2))}` : "";
  const { id } = credential(s) ?? {};
  return id && s.change(`rollover start ${id}${overlap}${expires}`);
});

gentle("drain a pepper", 2, (s) => {
  const [key, command] = [
    retired(s),
    onCluster(s) && s.chance(0.3) ? "deliver rotate" : "rollover start",
  ];
  return key && s.change(`${command} --key ${key} --limit 3 --overlap 0s`);
});

gentle("acknowledge", 7, (s) => {
  const chosen = rollover(s, true);
  const stdin = chosen && tokenOf(s, chosen)?.text;
  return stdin && s.change(`rollover ack ${chosen.handover_id}`, { stdin });
});

gentle("complete", 5, (s) => {
  const chosen = rollover(s, true);
  return chosen && s.change(`rollover complete ${s.chance(0.3) ? "--due" : chosen.handover_id}`);
});

gentle("abort", 3, (s) => {
  const chosen = rollover(s, true);
  return chosen?.predecessor_id ? s.change(`rollover abort ${chosen.handover_id}`) : undefined;
});

gentle("resume", 1, (s) => s.change("rollover resume"));

// Workers' deliveries.

/** Often it fails half way, and nobody runs it again. */
async function deliver(s, line) {
  if (s.chance(0.6)) return s.change(`deliver ${line}`);
  await s.run(`deliver ${line}`, { kill: s.random() });
  // What it never reported reaches the journal with the next command.
  await s.run("key list");
  return false;
}

gentle("deliver", 8, async (s) => {
  if (!onCluster(s)) return;
  const name = s.pick(WORKERS);
  const isNew = !s.model.works(s.workers.get(`worker:${name}`) ?? { lost: true }) && s.chance(0.7);
  const terms = isNew
    ? `--file ${s.path(`workers/${name}`)} --expires ${s.pick(LIFETIMES.slice(1))}`
    : `--overlap ${s.pick(["0s", "36h"])}`;
  const old = s.workers.get(`worker:${name}`);
  const done = await deliver(s, `${isNew ? "issue" : "rotate"} worker:${name} ${terms}`);
  await s.observe();
  const fresh = s.workers.get(`worker:${name}`);
  if (done && old && fresh !== old && old.expiresAt !== NEVER) {
    // While the clock is just behind the recorded time, two changes can bear the same instant.
    const instants = await s.place.rows(`SELECT DISTINCT created_at FROM credentials
      WHERE credential_id IN ('${old.id}', '${fresh.id}')`);
    const isRenewed = fresh.expiresAt !== old.expiresAt || instants.length === 1;
    assert.ok(isRenewed, "A rotation must renew the lifetime.");
  }
  return done;
});

step("a delivery or its abort fails half way, and one side is revoked", 4, async (s) => {
  const worker = s.pick([...s.workers.keys()]);
  if (!worker) return;
  const current = () => open(s).find((one) => one.subject === worker && one.courier !== "outbox");
  const line = current() ? `abort ${current().handover_id}` : `rotate ${worker}`;
  await s.run(`deliver ${line}`, { kill: s.random() });
  await s.run("key list");
  await s.observe();
  return await revokeOneSide(s, current()) ?? false;
});

gentle("open a session", 5, async (s) => {
  const token = s.pick([...s.workers.values()]);
  if (!token) return;
  s.log.push(`  ${token.subject} → ${await s.place.openSession(token.text)}`);
  await s.run("key list");
  return true;
});

gentle("recover", 5, (s) => onCluster(s) ? deliver(s, "recover") : undefined);

gentle("abort a delivery", 3, (s) => {
  const chosen = rollover(s, false);
  return chosen?.predecessor_id ? deliver(s, `abort ${chosen.handover_id}`) : undefined;
});

// Peppers.

gentle("rotate the pepper", 3, async (s) => {
  const rotated = await s.change("key rotate");
  if (!rotated) return false;
  const device = existsSync(s.path("device")) ? "device" : "backup";
  const isHeld = (folder) => Deno.statSync(s.path(`${folder}/${rotated.keyId}.pepper`)).size === 32;
  // With no keyring left to compare with, a bare mount point looks like a lost device.
  if (!s.model.lacksPepper) assert.ok(isHeld("keyring") && isHeld(device));
  return true;
});

gentle("cut a rotation short", 1, async (s) => {
  const before = new Set(existsSync(s.path("keyring")) ? readdirSync(s.path("keyring")) : []);
  await s.run("key rotate", { kill: s.random() });
  await s.observe();
  for (const name of s.model.peppers) {
    const file = `${name}.pepper`;
    if (!name || before.has(file) || s.keys.some(({ key_id }) => key_id === name)) continue;
    // The power went before the file's content had reached the disk.
    Deno.truncateSync(s.path(`keyring/${file}`));
    remove(s, `backup/${file}`);
  }
  return true;
});

gentle("destroy a pepper", 4, (s) => retired(s) && s.change(`gc key ${retired(s)}`));
gentle("compact", 1, (s) => s.change("gc acknowledgements"));

// Losses.

step("lose the keyring", 1, (s) => {
  remove(s, "keyring");
  return s.noteLost = true;
});

step("lose the backup or the outbox", 1, (s) => {
  const folder = s.pick(["backup", "outbox", "usage"]);
  s.journalDisturbed ||= folder === "backup";
  remove(s, folder);
  return true;
});

step("unmount the backup", 1, (s) => {
  if (existsSync(s.path("device")) || !existsSync(s.path("backup"))) return;
  Deno.renameSync(s.path("backup"), s.path("device"));
  Deno.mkdirSync(s.path("backup"), { mode: 0o700 });
  return s.journalDisturbed = true;
});

function mount(s) {
  if (!existsSync(s.path("device"))) return;
  remove(s, "backup");
  Deno.renameSync(s.path("device"), s.path("backup"));
  return true;
}

step("mount the backup", 6, mount);

step("loosen file modes", 1, async (s) => {
  const { id } = credential(s) ?? {};
  if (onCluster(s) || !id) return;
  Deno.chmodSync(s.path("state"), 0o755);
  Deno.chmodSync(s.path("state/peppermill.db"), 0o644);
  return await s.change(`credential revoke ${id}`, { must: true }) && revoked(s, id);
});

step("back up", 3, async (s) => {
  const rows = await s.place.rows(`SELECT digest AS row, credential_id AS id, key_id AS pepper
    FROM credential_versions WHERE state = 'active' AND digest <> ''
    UNION ALL SELECT locator, credential_id, key_id FROM locators JOIN credentials USING (credential_id)`);
  const { doubt, days } = s.model;
  const byRow = new Map(rows.map(({ row, ...terms }) => [row, terms]));
  return s.backups.push({ copy: await s.place.backUp(), rows: byRow, doubt, days });
});

step("lose the database, and restore", 3, async (s) => {
  const backup = s.recent(s.backups);
  // Under a clock that is behind, nothing can tell what has expired since the backup.
  if (!backup || s.model.skew < 0) return;
  // Nor can anything tell that the journal is behind, if its note in the keyring was lost as well.
  if (s.noteLost && s.journalDisturbed) await s.run("status");
  s.noteLost = false;
  const stdin = await s.place.lose(backup.copy);
  s.model.serving = false;
  await s.compare();
  const line = "restore --without-keys";
  if (stdin && s.chance(0.2)) await s.run(line, { stdin, kill: s.random() });
  const { code, error } = await s.run(line, { stdin });
  if (code !== 0) {
    assert.ok(error.code === "period_unknown" && s.journalDisturbed, error.message);
    s.over = true;
    return false;
  }
  s.model.serving = true;
  s.model.restore(backup);
  return true;
});

step("move to a cluster", 1, async (s) => {
  if (onCluster(s) || !s.place.canMove) return;
  const exported = await s.place.export();
  s.log.push("  export");
  s.model.serving = false;
  await s.compare();
  const { id } = credential(s) ?? {};
  if (id) assert.equal((await s.run(`credential revoke ${id}`)).error?.code, "home_moved");
  s.model.serving = true;
  if (s.chance(0.3)) return void await s.change("export --cancel", { must: true });
  await s.place.becomeCluster();
  s.backups = [];
  return s.change("setup import", { stdin: exported, must: true });
});

// Time.

async function setClock(s, days, skew) {
  Object.assign(s.model, { days, skew });
  s.log.push(`  day ${days}, and the clock shows ${days + skew}`);
  await s.place.setClock(days + skew);
  return true;
}

step("a day passes, with a regular run", 4, async (s) => {
  if (s.model.skew !== 0) return;
  await setClock(s, s.model.days + 1, 0);
  return s.run("status");
});

step("40 days pass with the power off", 2, (s) => {
  if (s.model.skew !== 0) return;
  s.model.jump(s.model.days, s.model.days + 40);
  return setClock(s, s.model.days + 40, 0);
});

step("the clock jumps ahead", 1, (s) => {
  s.model.jump(s.model.days, s.model.days + 200);
  return setClock(s, s.model.days, 200);
});

gentle("the GC runs just after the clock has jumped ahead", 1, async (s) => {
  s.model.jump(s.model.days, s.model.days + 200);
  await setClock(s, s.model.days, 200);
  for (const { key_id, state } of s.keys) if (state === "retired") await s.run(`gc key ${key_id}`);
  return true;
});

step("the clock is old", 1, (s) => s.model.doubt ? undefined : setClock(s, s.model.days, -50));
step("the clock is set", 6, (s) => s.model.skew === 0 ? undefined : setClock(s, s.model.days, 0));

// The operator mounts the device and sets the clock, as the advice says, and runs what else it says.
gentle("do what status advises", 10, async (s) => {
  if (s.model.skew !== 0) await setClock(s, s.model.days, 0);
  mount(s);
  const { findings } = (await s.run("status")).result;
  const advised = findings.filter(({ code, fix }) => code !== "backup_on_same_device" && fix);
  for (const { fix } of advised.slice(0, 4)) {
    for (const [, command] of fix.matchAll(/`([^`]+)`/g)) {
      const [program, ...words] = command.split(" ");
      if (program === "rm") remove(s, words[0].replace(s.path(""), ""));
      if (!program.startsWith("peppermill")) continue;
      const role = /gc$|deliver$/.exec(program) ?? [];
      const { code } = await s.run([...role, ...words].join(" "));
      if (code === 0 && words[0] === "clock") s.model.doubt = null;
      if (code === 0 && words[1] === "revoke") revoked(s, words[2]);
      await s.observe();
    }
  }
  return advised.length > 0;
});
