import { loginCommand } from "../src/cluster/approvals/commands/request.ts";
import { packageRequests } from "../src/cluster/packages/commands/requests.ts";
import { workerRequests } from "../src/cluster/workers/commands/requests.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import { currentSite } from "../src/site/site.ts";

const site = currentSite();
const routes = {
  login: () => loginCommand(site),
  worker: () => workerRequests(site),
  package: () => packageRequests(site),
};
await runProgram("peppermill-request", {
  brief: "Ask for changes, and approve other people's",
  routes,
}, Deno.args);
endProgram();
