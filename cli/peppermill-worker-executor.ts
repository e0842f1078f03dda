import type { WorkerAction } from "../src/approvals/worker.ts";
import { executorCommand } from "../src/commands/executor.ts";
import { endProgram, runProgram } from "../src/commands/program.ts";
import { adviseForCluster } from "../src/core/advice.ts";
import { bakedSite } from "../src/core/site.ts";
import type { Transport } from "../src/delivery/delivery.ts";
import type { Executor } from "../src/delivery/execute.ts";
import { handedKeyReader } from "../src/keyring/reader.ts";
import { connect as noKubernetes } from "../src/kubernetes/absent.ts";
import { mountedAccount } from "../src/kubernetes/api.ts";
import { openRestricted } from "../src/kubernetes/session.ts";
import { secretTransport } from "../src/kubernetes/transport.ts";
import { approvalLedger } from "../src/postgres/approvals.ts";
import { Database } from "../src/postgres/database.ts";
import { deliveryLedger } from "../src/postgres/deliveries.ts";
import { postgresStore } from "../src/postgres/store.ts";

adviseForCluster();
const site = bakedSite();
{
  await using database = new Database(site, "worker-executor");
  const executor: Executor = {
    store: postgresStore(
      database,
      (db) => ({ ...deliveryLedger(db), ...approvalLedger<WorkerAction>(db, "worker") }),
    ),
    keyring: handedKeyReader(site.folders.keyring),
    async open(target) {
      const kubernetes = site.kubernetes ?? noKubernetes();
      return secretTransport(
        kubernetes,
        await openRestricted(kubernetes, mountedAccount(kubernetes), target),
      ) as Transport;
    },
  };
  await runProgram("peppermill-worker-executor", executorCommand(executor), Deno.args);
}
endProgram();
