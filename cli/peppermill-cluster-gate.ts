import { gateCommand, type GateParts } from "../src/commands/gate.ts";
import { runProgram } from "../src/commands/program.ts";
import { adviseForCluster } from "../src/core/advice.ts";
import { bakedSite } from "../src/core/site.ts";
import { SECOND } from "../src/core/time.ts";
import { GROUPS_AT_ONCE, Verifier } from "../src/credentials/verify.ts";
import { watchKeys } from "../src/gate/keywatch.ts";
import { handedKeyReader } from "../src/keyring/reader.ts";
import { Database } from "../src/postgres/database.ts";
import {
  gateRegister,
  heartbeatWriter,
  lossReporter,
  sessionOpener,
  usageWriter,
} from "../src/postgres/gates.ts";
import { postgresLookup } from "../src/postgres/lookup.ts";
import { readiness } from "../src/postgres/readiness.ts";

adviseForCluster();
const program = "peppermill-cluster-gate";
const site = bakedSite();
{
  const options = { patience: 2 * SECOND, prove: readiness("runtime", "gate") };
  await using lookups = new Database(site, "runtime", { ...options, connections: GROUPS_AT_ONCE });
  // Connections of their own, so that no write can delay or fail a verification.
  await using notes = new Database(site, "runtime", { ...options, connections: 2 });
  await using sessions = new Database(site, "runtime", { ...options, connections: 2 });
  const keyring = handedKeyReader(site.folders.keyring);
  const verifier = new Verifier(postgresLookup(lookups, lossReporter(notes)), keyring);
  const gate: GateParts = {
    address: site.gate,
    verifier,
    writeUsage: usageWriter(notes),
    writeHeartbeat: heartbeatWriter(notes),
    openSession: sessionOpener(sessions),
    attend: (monitor, port) =>
      watchKeys(gateRegister(notes), verifier, keyring, `${Deno.hostname()}:${port}`, monitor),
  };
  await runProgram(program, gateCommand(program, gate), Deno.args);
}
Deno.exit();
