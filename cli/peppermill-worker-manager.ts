import { type WorkerAction, workerActions } from "../src/approvals/worker.ts";
import { managerCommand } from "../src/commands/manager.ts";
import { runProgram } from "../src/commands/program.ts";
import { adviseForCluster } from "../src/core/advice.ts";
import { bakedSite } from "../src/core/site.ts";
import { approvalLedger } from "../src/postgres/approvals.ts";

adviseForCluster();
const manager = managerCommand(
  bakedSite(),
  "worker",
  (db) => approvalLedger<WorkerAction>(db, "worker"),
  workerActions,
);
await runProgram("peppermill-worker-manager", manager, Deno.args);
Deno.exit();
