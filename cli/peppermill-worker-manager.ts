import { approvalPorts } from "../src/cluster/approvals/adapters/sql_approvals.ts";
import { managerCommand } from "../src/cluster/approvals/commands/manager.ts";
import { type WorkerAction, workerActions } from "../src/cluster/workers/actions.ts";
import { runProgram } from "../src/core/commands/program.ts";
import { adviseForCluster } from "../src/platform/advice.ts";
import { currentSite } from "../src/site/site.ts";

adviseForCluster();
const manager = managerCommand(
  currentSite(),
  "worker",
  (db) => approvalPorts<WorkerAction>(db, "worker"),
  workerActions,
);
await runProgram("peppermill-worker-manager", manager, Deno.args);
Deno.exit();
