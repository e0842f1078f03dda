import { packageRequests } from "../src/commands/package_requests.ts";
import { endProgram, runProgram } from "../src/commands/program.ts";
import { loginCommand } from "../src/commands/request.ts";
import { workerRequests } from "../src/commands/worker_requests.ts";
import { bakedSite } from "../src/core/site.ts";

const site = bakedSite();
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
