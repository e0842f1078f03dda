import { packageCommands } from "../src/cluster/packages/commands/package.ts";
import { endProgram, runProgram } from "../src/core/commands/program.ts";
import { currentSite } from "../src/site/site.ts";

await runProgram("peppermill-package", packageCommands(currentSite()), Deno.args);
endProgram();
