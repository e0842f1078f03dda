import { connect as noKubernetes } from "../src/cluster/kubernetes/absent.ts";
import { kubernetesApi, lazyClient, mountedAccount } from "../src/cluster/kubernetes/api.ts";
import { clusterWriter } from "../src/cluster/postgres/writer.ts";
import { fileTransport, hasFileTransport } from "../src/cluster/workers/adapters/files.ts";
import { secretTransport } from "../src/cluster/workers/adapters/secrets.ts";
import { deliveryPorts } from "../src/cluster/workers/adapters/sql.ts";
import { resolveFile } from "../src/cluster/workers/adapters/token_file.ts";
import { deliverCommands } from "../src/cluster/workers/commands/deliver.ts";
import type { DeliveryHome, Transport } from "../src/cluster/workers/delivery.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import { setWarning } from "../src/core/commands/terminal.ts";
import { handedKeyReader } from "../src/core/files/key_reader.ts";
import { endingsPorts } from "../src/core/sql/endings.ts";
import type { Connection } from "../src/core/sql/query.ts";
import { adviseForCluster } from "../src/platform/advice.ts";
import { currentSite } from "../src/site/site.ts";

adviseForCluster();
const site = currentSite();
const { folders, workers, kubernetes } = site;
const files = () => fileTransport(folders.stages, workers) as Transport;
const secrets = kubernetes &&
  secretTransport(
    kubernetes,
    kubernetesApi(lazyClient(kubernetes, mountedAccount(kubernetes))),
  ) as Transport;
{
  const ports = (db: Connection) => ({ ...deliveryPorts(db), ...endingsPorts(db) });
  await using writer = clusterWriter(site, "admin", ports, setWarning);
  const home: DeliveryHome = {
    store: writer.store,
    keyring: handedKeyReader(folders.keyring),
    transports:
      () => [...hasFileTransport(folders.stages) ? [files()] : [], ...secrets ? [secrets] : []],
    transportFor: (target) => "file" in target ? files() : secrets ?? noKubernetes(),
  };
  const commands = deliverCommands(home, (path) => resolveFile(path, workers));
  await runProgram("peppermill-deliver", commands, Deno.args);
}
endProgram();
