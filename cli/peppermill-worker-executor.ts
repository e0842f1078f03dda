import { approvalPorts } from "../src/cluster/approvals/adapters/sql_approvals.ts";
import { connect as noKubernetes } from "../src/cluster/kubernetes/absent.ts";
import { mountedAccount } from "../src/cluster/kubernetes/api.ts";
import { Database } from "../src/cluster/postgres/database.ts";
import { postgresStore } from "../src/cluster/postgres/store.ts";
import type { WorkerAction } from "../src/cluster/workers/actions.ts";
import { openRestricted } from "../src/cluster/workers/adapters/restricted_session.ts";
import { secretTransport } from "../src/cluster/workers/adapters/secrets.ts";
import { deliveryPorts } from "../src/cluster/workers/adapters/sql.ts";
import { executorCommand } from "../src/cluster/workers/commands/executor.ts";
import type { Transport } from "../src/cluster/workers/delivery.ts";
import type { Executor } from "../src/cluster/workers/execute.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import { handedKeyReader } from "../src/core/files/key_reader.ts";
import { adviseForCluster } from "../src/platform/advice.ts";
import { currentSite } from "../src/site/site.ts";

adviseForCluster();
const site = currentSite();
{
  await using database = new Database(site, "worker-executor");
  const executor: Executor = {
    store: postgresStore(
      database,
      (db) => ({ ...deliveryPorts(db), ...approvalPorts<WorkerAction>(db, "worker") }),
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
