/** Declaring commands: each option once, with its schema, its help and its type. @module */
import {
  buildCommand,
  buildRouteMap,
  type Command as Leaf,
  type CommandContext,
  type RouteMap,
} from "@stricli/core";
import * as v from "valibot";
import { explain, PeppermillError } from "../../platform/errors.ts";
import { count, type Field, Label, MutationId, parse } from "../../platform/fields.ts";
import type { Caller } from "../ledger/mutation.ts";
import { Output, printError } from "./terminal.ts";

export type Command = Leaf<CommandContext> | RouteMap<CommandContext>;

export interface Option<T> {
  schema: v.GenericSchema<unknown, T>;
  positional?: boolean;
  /** As stricli wants it. Values stay text there, so that its errors never echo one. */
  parameter: { brief: string; placeholder?: string; [setting: string]: unknown };
}

export function required<T>(field: Field<T>, placeholder: string, brief: string): Option<T> {
  return { schema: field, parameter: { kind: "parsed", parse: String, placeholder, brief } };
}

export function optional<T>(
  field: Field<T>,
  placeholder: string,
  brief: string,
): Option<T | undefined> {
  const { parameter } = required(field, placeholder, brief);
  return { schema: v.optional(field), parameter: { ...parameter, optional: true } };
}

export function withDefault<T>(
  field: Field<T>,
  placeholder: string,
  brief: string,
  value: string,
): Option<T> {
  const { parameter } = required(field, placeholder, brief);
  return { schema: field, parameter: { ...parameter, default: value } };
}

export function repeated<T>(
  list: v.GenericSchema<string[], T[]>,
  placeholder: string,
  brief: string,
): Option<T[]> {
  const parameter = {
    kind: "parsed",
    parse: String,
    placeholder,
    brief,
    optional: true,
    variadic: true,
  };
  return { schema: v.optional(list, []), parameter };
}

export function toggle(brief: string): Option<boolean> {
  const parameter = { kind: "boolean", brief, optional: true, withNegated: false };
  return { schema: v.optional(v.boolean(), false), parameter };
}

/** Makes an option an argument, given by position. */
export function argument<T>(option: Option<T>): Option<T> {
  return { ...option, positional: true };
}

export const LARGEST_PAGE = 1000;

export function limitOption(usual: number, most = LARGEST_PAGE): Option<number> {
  return withDefault(
    count(1, most),
    "N",
    `The size of the page, up to ${most}`,
    `${usual}`,
  );
}

type Input<Options> = {
  [Name in keyof Options]: Options[Name] extends Option<infer T> ? T : never;
};

interface Spec<Options> {
  brief: string;
  details?: string;
  examples: string[];
  options: Options;
}

export function command<Options extends Record<string, Option<unknown>>>(
  spec: Spec<Options> & { run(input: Input<Options>, out: Output): void | Promise<void> },
): Command {
  const options = Object.entries({ ...spec.options, json: toggle("Print JSON") } as Options);
  const positionals = options.filter(([, option]) => option.positional);
  const flags = options.filter(([, option]) => !option.positional);

  async function func(given: Record<string, unknown>, ...args: unknown[]): Promise<void> {
    const json = given.json === true;
    try {
      const input = Object.fromEntries([
        ...positionals.map((
          [name, { schema, parameter }],
          i,
        ) => [name, parse(schema, args[i], parameter.placeholder!)]),
        ...flags.map(([name, { schema }]) => [name, parse(schema, given[name], flagName(name))]),
      ]);
      const out = new Output(json);
      await spec.run(input, out);
      if (!json) out.warn();
    } catch (thrown) {
      // Whoever reads the output has gone, as `head` does.
      if (thrown instanceof Deno.errors.BrokenPipe) return void (Deno.exitCode = 4);
      const error = explain(thrown);
      printError(error, json);
      Deno.exitCode = error.exitStatus;
    }
  }

  const examples = `EXAMPLES\n${spec.examples.map((line) => `  ${line}`).join("\n")}`;
  return buildCommand({
    func,
    parameters: {
      flags: Object.fromEntries(flags.map(([name, { parameter }]) => [name, parameter])),
      positional: { kind: "tuple", parameters: positionals.map(([, { parameter }]) => parameter) },
    } as never,
    docs: {
      brief: spec.brief,
      fullDescription: [`${spec.brief}.`, spec.details, examples].filter(Boolean).join("\n\n"),
    },
  });
}

const CALLER = {
  mutation: optional(MutationId, "ID", "Names this change, so that it can be replayed exactly"),
  actor: optional(Label, "WHO", "Who is acting, for the audit log (default: uid:<number>)"),
  authenticationId: optional(
    Label,
    "ID",
    "The actor's login in a calling system, for the audit log",
  ),
  requestId: optional(Label, "ID", "The request in a calling system, for the audit log"),
};

export const usualActor = (): string => `uid:${Deno.uid()}`;

/** A command that changes something. */
export function mutation<Options extends Record<string, Option<unknown>>>(
  spec: Spec<Options> & { run(input: Input<Options>, caller: Caller, out: Output): Promise<void> },
): Command {
  return command({
    ...spec,
    options: { ...spec.options, ...CALLER },
    run(input, out) {
      const { mutation, actor, authenticationId, requestId } = input as Input<typeof CALLER>;
      const caller = { actor: actor ?? usualActor(), mutation, authenticationId, requestId };
      return spec.run(input as Input<Options>, caller, out);
    },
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
