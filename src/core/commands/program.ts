/** Running a tree of commands: help, version, completion, and errors in the arguments. @module */
import {
  type Application,
  buildApplication,
  type CommandContext,
  proposeCompletions,
  run,
  text_en,
  UnexpectedPositionalError,
} from "@stricli/core";
import { PeppermillError } from "../../platform/errors.ts";
import { oneOf, shorten } from "../../platform/fields.ts";
import { VERSION } from "../../platform/version.ts";
import { needsOf } from "../../site/ceremonies.ts";
import { EXECUTABLES } from "../../site/executables.ts";
import { isSiteFlag } from "../../site/find.ts";
import { grantsOf } from "../../site/grants.ts";
import { currentSite } from "../../site/site.ts";
import { required } from "../operations/parameter.ts";
import { argument, type Command, command, group } from "./command.ts";
import { printError, usesColour, write } from "./terminal.ts";

/** How the completion script asks for the words that can come next. */
const COMPLETE = "__complete";

/** Commands that are built when they are wanted, so that a run pays for its own alone. */
export type Routes = Record<string, () => Command>;

export interface Tree {
  brief: string;
  routes: Routes;
}

export async function runProgram(
  name: string,
  root: Tree | Command,
  args: string[],
): Promise<void> {
  if (args.includes("--permissions")) {
    const needs = args[0] === "--permissions" ? EXECUTABLES[name] : needsOf(name, args);
    return write(Deno.stdout, `${JSON.stringify(grantsOf(needs, currentSite().file), null, 2)}\n`);
  }
  // A stock build has taken this out of the arguments.
  if (args.some(isSiteFlag)) {
    const hint =
      "Give a stock build one `--site`. A pinned build takes another only by being built again.";
    return refuse(
      new PeppermillError("invalid_input", "This executable already has its site.", hint),
      args,
    );
  }
  const app = application(name, "routes" in root ? grow(name, root, args[0]) : root);
  let complaints = "";
  const process = {
    stdout: {
      write: (text: string) => write(Deno.stdout, text),
      getColorDepth: () => usesColour(Deno.stdout) ? 4 : 1,
    },
    stderr: { write: (text: string) => void (complaints += text) },
  };
  if (args[0] === COMPLETE) {
    const proposals = await proposeCompletions(app, args.slice(1), { process });
    return write(Deno.stdout, proposals.map(({ completion }) => `${completion}\n`).join(""));
  }
  await run(app, args, { process });
  if (!complaints) return;
  refuse(
    new PeppermillError("invalid_input", complaints.trim(), "Add `--help` to see the usage."),
    args,
  );
}

function refuse(error: PeppermillError, args: string[]): void {
  printError(error, args.includes("--json"));
  Deno.exitCode = error.exitStatus;
}

/**
 * A failure may have left a call under way. After a success the event loop runs out first, which is
 * when Deno caches our compiled code. Its slow teardown is skipped either way.
 */
export function endProgram(): void {
  if (Deno.exitCode !== 0) Deno.exit();
  addEventListener("unload", () => Deno.exit());
}

function grow(name: string, tree: Tree, first: string | undefined): Command {
  const all = Object.entries({ ...tree.routes, completion: () => completionCommand(name) });
  const named = all.filter(([route]) => route === first);
  const wanted = named.length > 0 ? named : all;
  return group(tree.brief, Object.fromEntries(wanted.map(([route, build]) => [route, build()])));
}

function application(name: string, root: Command): Application<CommandContext> {
  return buildApplication(root as never, {
    name,
    versionInfo: { currentVersion: VERSION },
    scanner: { caseStyle: "allow-kebab-for-camel" },
    localization: {
      text: {
        ...text_en,
        noCommandRegisteredForInput: (unknown) =>
          text_en.noCommandRegisteredForInput({ ...unknown, input: shorten(unknown.input) }),
        exceptionWhileParsingArguments: (error) =>
          error instanceof UnexpectedPositionalError
            ? `Unexpected argument \`${
              shorten(error.input)
            }\`. Tokens are read from standard input.`
            : (error as Error).message,
      },
    },
  });
}

function completionCommand(name: string): Command {
  return command({
    brief: "Print a completion script",
    examples: [`source <(${name} completion bash)`],
    options: { shell: argument(required(oneOf(["bash"]), "SHELL", "bash")) },
    run: (_, out) => out.text(completionScript(name)),
  });
}

export function completionScript(name: string): string {
  const helper = `_${name.replaceAll("-", "_")}`;
  return `${helper}() {
  mapfile -t COMPREPLY < <("\${COMP_WORDS[0]}" ${COMPLETE} "\${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F ${helper} ${name}`;
}
