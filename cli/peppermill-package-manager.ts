import { managerCommand } from "../src/commands/manager.ts";
import { runProgram } from "../src/commands/program.ts";
import { adviseForCluster } from "../src/core/advice.ts";
import { bakedSite } from "../src/core/site.ts";
import { packageActions } from "../src/packages/install.ts";
import { installLedger } from "../src/postgres/installs.ts";

adviseForCluster();
await runProgram(
  "peppermill-package-manager",
  managerCommand(bakedSite(), "package", installLedger, packageActions),
  Deno.args,
);
Deno.exit();
