import { gateCommand } from "../src/core/commands/gate.ts";
import { runProgram } from "../src/core/commands/program.ts";
import { Verifier } from "../src/core/credentials/verify.ts";
import { heartbeatWriter } from "../src/core/files/heartbeat.ts";
import { keyReader } from "../src/core/files/key_reader.ts";
import { usageWriter } from "../src/core/files/last_used.ts";
import { sqliteLookup } from "../src/core/sqlite/lookup.ts";
import { currentSite } from "../src/site/site.ts";

const program = "peppermill-gate";
const site = currentSite();
const gate = {
  address: site.gate,
  verifier: new Verifier(sqliteLookup(site), keyReader(site.folders.keyring)),
  writeUsage: usageWriter(site.folders.usage),
  writeHeartbeat: heartbeatWriter(site.folders.usage),
};
await runProgram(program, gateCommand(program, gate), Deno.args);
Deno.exit();
