import { packageCommands } from "../src/commands/package.ts";
import { endProgram, runProgram } from "../src/commands/program.ts";
import { bakedSite } from "../src/core/site.ts";

await runProgram("peppermill-package", packageCommands(bakedSite()), Deno.args);
endProgram();
