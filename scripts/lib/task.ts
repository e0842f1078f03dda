/** What the tasks share. @module */
import { resolve } from "node:path";
import { parseArgs, type ParseArgsConfig } from "node:util";

export const ROOT: string = resolve(import.meta.dirname!, "../..");

/** A path that the user typed. `deno task` moves to the checkout, and says where it came from. */
export function userPath(path: string): string {
  return resolve(Deno.env.get("INIT_CWD") ?? ".", path);
}

/** Runs a program to its end and returns its stdout. A failure throws with its stderr. */
export async function capture(
  program: string,
  args: string[],
  options: Deno.CommandOptions = {},
): Promise<string> {
  const { success, stdout, stderr } = await new Deno.Command(program, { args, ...options })
    .output();
  const decoder = new TextDecoder();
  if (success) return decoder.decode(stdout);
  throw new Error(`${program} ${args[0]} failed:\n${decoder.decode(stderr).trim()}`);
}

export function runDeno(args: string[], options?: Deno.CommandOptions): Promise<string> {
  return capture(Deno.execPath(), args, options);
}

type Options = NonNullable<ParseArgsConfig["options"]>;

/** A task's options, and its other arguments. With `--help` it prints `help` instead, and exits. */
export function readArguments<const Known extends Options>(
  help: string,
  options: Known,
  allowPositionals = false,
) {
  answerHelp(help);
  return parseArgs({ args: Deno.args, options, allowPositionals });
}

export function answerHelp(help: string): void {
  if (!Deno.args.some((arg) => arg === "--help" || arg === "-h")) return;
  console.log(help);
  Deno.exit();
}

/** Runs a task, and reports a failure without a stack trace. */
export async function task(work: () => void | Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    const { message, hint } = error as Error & { hint?: string };
    console.error(`error: ${message}${hint ? `\nhint: ${hint}` : ""}`);
    Deno.exit(1);
  }
}
