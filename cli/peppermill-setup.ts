import { projectPorts } from "../src/cluster/approvals/adapters/sql_projects.ts";
import { clusterWriter } from "../src/cluster/postgres/writer.ts";
import { setupCommands } from "../src/cluster/setup/commands/setup.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import { setWarning } from "../src/core/commands/terminal.ts";
import { endingsPorts } from "../src/core/sql/endings.ts";
import type { Connection } from "../src/core/sql/query.ts";
import { adviseForCluster } from "../src/platform/advice.ts";
import { currentSite } from "../src/site/site.ts";

adviseForCluster();
{
  const ports = (db: Connection) => ({ ...projectPorts(db), ...endingsPorts(db) });
  await using writer = clusterWriter(currentSite(), "owner", ports, setWarning);
  await runProgram("peppermill-setup", setupCommands(writer), Deno.args);
}
endProgram();
