/** Turning parameters into flags and arguments, and an operation into a command. @module */
import {
  buildCommand,
  buildRouteMap,
  type Command as Leaf,
  type CommandContext,
  type RouteMap,
} from "@stricli/core";
import { explain, PeppermillError } from "../../platform/errors.ts";
import { parse } from "../../platform/fields.ts";
import type { Caller } from "../ledger/mutation.ts";
import { CALLER, type Change, type Operation, splitCaller } from "../operations/operation.ts";
import { type Parameter, type ParameterSet, toggle, type Values } from "../operations/parameter.ts";
import { Output, printError, readToken } from "./terminal.ts";

export type Command = Leaf<CommandContext> | RouteMap<CommandContext>;

export type Option<T> = Parameter<T> & { positional?: boolean };
type Options = Record<string, Option<unknown>>;

/** Makes a parameter an argument, given by position. Any other is a flag. */
export function argument<T>(parameter: Parameter<T>): Option<T> {
  return { ...parameter, positional: true };
}

export function withArgument<Of extends ParameterSet>(parameters: Of, name?: keyof Of): Of {
  return name ? { ...parameters, [name]: argument(parameters[name]) } : parameters;
}

export interface Help {
  details?: string;
  examples: string[];
}

interface Spec<Of> extends Help {
  brief: string;
  options: Of;
}

export function command<Of extends Options>(
  spec: Spec<Of> & { run(input: Values<Of>, out: Output): void | Promise<void> },
): Command {
  const options = Object.entries<Option<unknown>>(spec.options);
  const positionals = options.filter(([, { positional }]) => positional).map(([name]) => name);
  const flags = options.filter(([, { positional, kind }]) => !positional && kind !== "token");

  /** Tokens come last among the parameters, so a mistake in a flag is named before one is asked for. */
  function read(given: Record<string, unknown>, args: unknown[]): Values<Of> {
    return Object.fromEntries(options.map(([name, option]) => {
      const { schema, kind, positional, placeholder, flag = name } = option;
      if (kind === "token") return [name, readToken()];
      if (positional) return [name, parse(schema, args[positionals.indexOf(name)], placeholder!)];
      return [name, parse(schema, given[flag], flagName(flag))];
    })) as Values<Of>;
  }

  async function func(given: Record<string, unknown>, ...args: unknown[]): Promise<void> {
    const out = new Output(given.json === true);
    try {
      await spec.run(read(given, args), out);
      if (!out.json) out.warn();
    } catch (thrown) {
      // Whoever reads the output has gone, as `head` does.
      if (thrown instanceof Deno.errors.BrokenPipe) return void (Deno.exitCode = 4);
      const error = explain(thrown);
      printError(error, out.json);
      Deno.exitCode = error.exitStatus;
    }
  }

  const examples = `EXAMPLES\n${spec.examples.map((line) => `  ${line}`).join("\n")}`;
  return buildCommand({
    func,
    parameters: {
      flags: Object.fromEntries([
        ...flags.map(([name, option]) => [option.flag ?? name, forParser(option)]),
        ["json", forParser(toggle("Print JSON"))],
      ]),
      positional: {
        kind: "tuple",
        parameters: positionals.map((name) => forParser(spec.options[name])),
      },
    } as never,
    docs: {
      brief: spec.brief,
      fullDescription: [`${spec.brief}.`, spec.details, examples].filter(Boolean).join("\n\n"),
    },
  });
}

/** An option as stricli wants it. Values stay text there, so that its errors never echo one. */
function forParser({ kind, brief, placeholder, usual }: Parameter<unknown>): object {
  if (kind === "toggle") return { kind: "boolean", brief, optional: true, withNegated: false };
  const optional = kind !== "required" && usual === undefined;
  const variadic = kind === "list";
  return { kind: "parsed", parse: String, brief, placeholder, default: usual, optional, variadic };
}

/** A command that changes something, and so also takes the flags that describe its caller. */
export function mutation<Of extends Options>(
  spec: Spec<Of> & { run(input: Values<Of>, caller: Caller, out: Output): Promise<void> },
): Command {
  return command({
    ...spec,
    options: { ...spec.options, ...CALLER },
    run(values, out) {
      const { input, caller } = splitCaller(values as Values<typeof CALLER>);
      return spec.run(input as Values<Of>, caller, out);
    },
  });
}

/** The command that runs one operation. Unless `print` is given, it prints the result as it is. */
export function commandFor<Home, Input extends ParameterSet, Result extends object>(
  operation: Operation<Home, Input, Result> | Change<Home, Input, Result>,
  home: NoInfer<Home>,
  { positional, print = (result, out) => out.record(result), ...help }: Help & {
    /** The parameter that is given as an argument. */
    positional?: keyof Input;
    print?(result: Result, out: Output): void;
  },
): Command {
  const spec = {
    ...help,
    brief: operation.brief,
    options: withArgument(operation.input, positional),
  };
  if ("isChange" in operation) {
    return mutation({
      ...spec,
      run: async (input, caller, out) => print(await operation.run(home, input, caller), out),
    });
  }
  return command({
    ...spec,
    run: async (input, out) => print(await operation.run(home, input), out),
  });
}

export function group(brief: string, routes: Record<string, Command>): RouteMap<CommandContext> {
  return buildRouteMap({ routes, docs: { brief } });
}

/** An error for options that do not go together. */
export function misuse(message: string): PeppermillError {
  return new PeppermillError("invalid_input", message, "Add `--help` to see examples.");
}

function flagName(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}
