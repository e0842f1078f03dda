// Homes in the middle of a rollover or a delivery, and an operator who does what `status` says.
import assert from "node:assert/strict";
import { withPostgres } from "./cluster.ts";
import { FILE, observe, withWorker } from "./workers.ts";
import { Home } from "./home.ts";

/** A home with one credential and a rollover of it. */
export async function rolling(options = "", home) {
  home ??= await Home.init();
  const old = await home.issue("--scope read --name laptop --rate 5/s --expires 100d");
  const started = await home.ok(`rollover start ${old.credentialId} ${options}`.trim());
  const token = home.read(started.path);
  const verdicts = () => Promise.all([home.verdict(old.token), home.verdict(token)]);
  const oldAndFresh = () => verdicts().then(([old, fresh]) => ({ old, fresh }));
  return { home, old, started, token, id: started.rolloverId, verdicts, oldAndFresh };
}

/** Takes a credential through a whole rollover, and gives its successor with the token. */
export async function rollOver(home, { credentialId }) {
  const started = await home.ok(`rollover start ${credentialId}`);
  const token = home.read(started.path);
  await home.ok(`rollover ack ${started.rolloverId}`, token);
  await home.ok(`rollover complete ${started.rolloverId}`);
  return { ...started, token };
}

/** Declares tests of a Worker that uses its first token. */
export function withUsedWorker() {
  const withServer = withPostgres();
  return (name, fn, needs) =>
    withServer(name, async (server) => {
      const home = await withWorker(server);
      await using gate = await home.gate();
      await observe(gate, home.read(FILE));
      await fn(home, gate, home.read(FILE));
    }, needs);
}

export async function findingsOf(home, code) {
  return (await home.report("status")).findings.filter((finding) => finding.code === code);
}

export const commandsOf = ({ fix }) => [...fix.matchAll(/`([^`]+)`/g)].map(([, line]) => line);

/** Runs the commands in the fix of the first such finding, each of which must succeed. */
export async function follow(home, code) {
  const [finding] = await findingsOf(home, code);
  assert.ok(finding, `status has no finding ${code}`);
  const commands = commandsOf(finding);
  for (const command of commands) await home.sh(command);
  return commands.map((command) => command.replace(/^peppermill(-admin|-cluster-gc|-gc)? /, ""));
}

/** As `follow`, for a finding that one step mends. */
export async function mend(home, code) {
  const commands = await follow(home, code);
  assert.deepEqual(await findingsOf(home, code), []);
  return commands;
}

/** Changes rows of either store in ways that only a restore or an earlier release would. */
export async function tamper(home, statement) {
  if (home.sql) return await home.sql("SET session_replication_role = replica", statement);
  using db = home.database();
  const triggers = db.prepare("SELECT name, sql FROM sqlite_schema WHERE type = 'trigger'").all();
  for (const { name } of triggers) db.exec(`DROP TRIGGER ${name}`);
  db.exec(statement);
  for (const { sql } of triggers) db.exec(sql);
}

export const removeToken = (home, { credentialId }) =>
  tamper(home, `UPDATE credentials SET digest = '' WHERE credential_id = '${credentialId}'`);

export const expire = (home, { credentialId }) =>
  tamper(
    home,
    `UPDATE credentials SET expires_at = created_at + 1 WHERE credential_id = '${credentialId}'`,
  );
