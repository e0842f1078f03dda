import { connect as noKubernetes } from "../src/cluster/kubernetes/absent.ts";
import { kubernetesApi, lazyClient, mountedAccount } from "../src/cluster/kubernetes/api.ts";
import { pointers } from "../src/cluster/packages/adapters/pointers.ts";
import { siteResolver } from "../src/cluster/packages/adapters/resolver.ts";
import { installPorts } from "../src/cluster/packages/adapters/sql.ts";
import { converge } from "../src/cluster/packages/converge.ts";
import { Database } from "../src/cluster/postgres/database.ts";
import { postgresStore } from "../src/cluster/postgres/store.ts";
import { command } from "../src/core/commands/command.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import { pageLimit } from "../src/core/operations/parameter.ts";
import { adviseForCluster } from "../src/platform/advice.ts";
import { currentSite } from "../src/site/site.ts";

adviseForCluster();
const program = "peppermill-package-executor";
const site = currentSite();
const cycle = command({
  brief: "Take a page of approved installs, one after the other, as far as each will go",
  details: "It exits with 1 if an install has failed for good. Run it every few minutes.",
  examples: [program],
  options: { limit: pageLimit(16, 64) },
  async run({ limit }, out) {
    const kubernetes = site.kubernetes ?? noKubernetes();
    const api = kubernetesApi(
      lazyClient(kubernetes, mountedAccount(kubernetes), { resendCreates: false }),
    );
    await using database = new Database(site, "package-executor");
    const store = postgresStore(database, installPorts);
    const look = pointers(api, kubernetes.packageNamespace);
    const page = await converge({ store, resolver: siteResolver(site), look }, limit);
    if (page.done.some(({ state }) => state === "failed")) Deno.exitCode = 1;
    out.page("installs", page, ["planId", "projectId", "name", "generation", "state", "reason"]);
  },
});
await runProgram(program, cycle, Deno.args);
endProgram();
