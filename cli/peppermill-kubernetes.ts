import { connect as noKubernetes } from "../src/cluster/kubernetes/absent.ts";
import {
  accountFile,
  kubernetesApi,
  lazyClient,
  mountedAccount,
} from "../src/cluster/kubernetes/api.ts";
import {
  awaitGates,
  publishConnections,
  type Published,
  publishPeppers,
  type Release,
} from "../src/cluster/kubernetes/chart.ts";
import { Database } from "../src/cluster/postgres/database.ts";
import { postgresStore } from "../src/cluster/postgres/store.ts";
import { argument, command } from "../src/core/commands/command.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import type { Output } from "../src/core/commands/terminal.ts";
import { keyReader } from "../src/core/files/key_reader.ts";
import { required } from "../src/core/operations/parameter.ts";
import { catalog } from "../src/core/sql/keys.ts";
import { adviseForCluster } from "../src/platform/advice.ts";
import { DnsLabel } from "../src/platform/fields.ts";
import { currentSite } from "../src/site/site.ts";

adviseForCluster();
const program = "peppermill-kubernetes";
const site = currentSite();

function release(): Release {
  const kubernetes = site.kubernetes ?? noKubernetes();
  return {
    api: kubernetesApi(lazyClient(kubernetes, mountedAccount(kubernetes))),
    namespace: accountFile(kubernetes, "namespace"),
  };
}

function print(out: Output, secrets: Published[]): void {
  out.table({ secrets }, secrets, ["secret", "status", "files"]);
}

const routes = {
  "connections": () =>
    command({
      brief: "Put each role's connection file into its Secret",
      examples: [`${program} connections`],
      options: {},
      run: async (_, out) => print(out, await publishConnections(release(), site.folders.config)),
    }),
  "peppers": () =>
    command({
      brief: "Put the peppers into the gates' Secret, and the active one into the executor's",
      details: "A pepper leaves the gates' Secret only once it is destroyed.",
      examples: [`${program} peppers`],
      options: {},
      async run(_, out) {
        await using database = new Database(site, "admin");
        const store = postgresStore(database, (db) => ({ keys: catalog(db) }));
        const keys = () => store.read((tx) => tx.keys.list(true));
        print(out, await publishPeppers(release(), keyReader(site.folders.keyring), keys));
      },
    }),
  "await-gates": () =>
    command({
      brief: "Wait until every running gate has one image",
      examples: [`${program} await-gates 5d41402abc4b`],
      options: { image: argument(required(DnsLabel, "IMAGE", "Its Pods' label peppermill-image")) },
      async run({ image }, out) {
        await awaitGates(release(), image, () => out.note("Waiting for the older gates to stop."));
        out.record({ status: "rolled" });
      },
    }),
};
await runProgram(program, { brief: "Fill the Helm chart's Secrets", routes }, Deno.args);
endProgram();
