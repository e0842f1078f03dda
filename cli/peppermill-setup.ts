import { endProgram, runProgram } from "../src/commands/program.ts";
import { setupCommands } from "../src/commands/setup.ts";
import { setWarning } from "../src/commands/terminal.ts";
import { adviseForCluster } from "../src/core/advice.ts";
import { bakedSite } from "../src/core/site.ts";
import { clusterWriter } from "../src/postgres/kept.ts";
import { projectLedger } from "../src/postgres/projects.ts";
import { endingsLedger } from "../src/sql/endings.ts";
import type { Connection } from "../src/sql/query.ts";

adviseForCluster();
{
  const ports = (db: Connection) => ({ ...projectLedger(db), ...endingsLedger(db) });
  await using writer = clusterWriter(bakedSite(), "owner", ports, setWarning);
  await runProgram("peppermill-setup", setupCommands(writer), Deno.args);
}
endProgram();
