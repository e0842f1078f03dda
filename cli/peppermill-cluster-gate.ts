import { Database } from "../src/cluster/postgres/database.ts";
import {
  gateRegister,
  heartbeatWriter,
  lossReporter,
  sessionOpener,
  usageWriter,
} from "../src/cluster/postgres/gates.ts";
import { postgresLookup } from "../src/cluster/postgres/lookup.ts";
import { readiness } from "../src/cluster/postgres/readiness.ts";
import { gateCommand, type GateParts } from "../src/core/commands/gate.ts";
import { runProgram } from "../src/core/commands/program.ts";
import { GROUPS_AT_ONCE, Verifier } from "../src/core/credentials/verify.ts";
import { handedKeyReader } from "../src/core/files/key_reader.ts";
import { watchKeys } from "../src/core/gate/keywatch.ts";
import { adviseForCluster } from "../src/platform/advice.ts";
import { SECOND } from "../src/platform/time.ts";
import { currentSite } from "../src/site/site.ts";

adviseForCluster();
const program = "peppermill-cluster-gate";
const site = currentSite();
{
  const options = { replyTimeout: 2 * SECOND, prove: readiness("runtime", "gate") };
  await using lookups = new Database(site, "runtime", { ...options, connections: GROUPS_AT_ONCE });
  // Writes have connections of their own, so that none can delay or fail a verification.
  await using reports = new Database(site, "runtime", { ...options, connections: 2 });
  await using sessions = new Database(site, "runtime", { ...options, connections: 2 });
  const keyring = handedKeyReader(site.folders.keyring);
  const verifier = new Verifier(postgresLookup(lookups, lossReporter(reports)), keyring);
  const gate: GateParts = {
    address: site.gate,
    verifier,
    writeUsage: usageWriter(reports),
    writeHeartbeat: heartbeatWriter(reports),
    openSession: sessionOpener(sessions),
    attend: (monitor, port) =>
      watchKeys(gateRegister(reports), verifier, keyring, `${Deno.hostname()}:${port}`, monitor),
  };
  await runProgram(program, gateCommand(program, gate), Deno.args);
}
Deno.exit();
