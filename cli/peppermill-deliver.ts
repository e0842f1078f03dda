import { deliverCommands } from "../src/commands/deliver.ts";
import { endProgram, runProgram } from "../src/commands/program.ts";
import { setWarning } from "../src/commands/terminal.ts";
import { adviseForCluster } from "../src/core/advice.ts";
import { bakedSite } from "../src/core/site.ts";
import type { DeliveryHome, Transport } from "../src/delivery/delivery.ts";
import { handedKeyReader } from "../src/keyring/reader.ts";
import { connect as noKubernetes } from "../src/kubernetes/absent.ts";
import { kubernetesApi, lazyClient, mountedAccount } from "../src/kubernetes/api.ts";
import { secretTransport } from "../src/kubernetes/transport.ts";
import { deliveryLedger } from "../src/postgres/deliveries.ts";
import { clusterWriter } from "../src/postgres/kept.ts";
import { endingsLedger } from "../src/sql/endings.ts";
import type { Connection } from "../src/sql/query.ts";
import { resolveFile } from "../src/workerfiles/token_file.ts";
import { fileTransport, hasFileTransport } from "../src/workerfiles/transport.ts";

adviseForCluster();
const site = bakedSite();
const { folders, workers, kubernetes } = site;
const files = () => fileTransport(folders.stages, workers) as Transport;
const secrets = kubernetes &&
  secretTransport(
    kubernetes,
    kubernetesApi(lazyClient(kubernetes, mountedAccount(kubernetes))),
  ) as Transport;
{
  const ports = (db: Connection) => ({ ...deliveryLedger(db), ...endingsLedger(db) });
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
