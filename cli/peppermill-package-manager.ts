import { managerCommand } from "../src/cluster/approvals/commands/manager.ts";
import { installPorts } from "../src/cluster/packages/adapters/sql.ts";
import { packageActions } from "../src/cluster/packages/install.ts";
import { runProgram } from "../src/core/commands/program.ts";
import { adviseForCluster } from "../src/platform/advice.ts";
import { currentSite } from "../src/site/site.ts";

adviseForCluster();
await runProgram(
  "peppermill-package-manager",
  managerCommand(currentSite(), "package", installPorts, packageActions),
  Deno.args,
);
Deno.exit();
