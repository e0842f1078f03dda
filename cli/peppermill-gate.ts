import { gateCommand } from "../src/commands/gate.ts";
import { runProgram } from "../src/commands/program.ts";
import { bakedSite } from "../src/core/site.ts";
import { Verifier } from "../src/credentials/verify.ts";
import { keyReader } from "../src/keyring/reader.ts";
import { sqliteLookup } from "../src/sqlite/lookup.ts";
import { usageWriter } from "../src/usage/file.ts";
import { heartbeatWriter } from "../src/usage/heartbeat_file.ts";

const program = "peppermill-gate";
const site = bakedSite();
const gate = {
  address: site.gate,
  verifier: new Verifier(sqliteLookup(site), keyReader(site.folders.keyring)),
  writeUsage: usageWriter(site.folders.usage),
  writeHeartbeat: heartbeatWriter(site.folders.usage),
};
await runProgram(program, gateCommand(program, gate), Deno.args);
Deno.exit();
