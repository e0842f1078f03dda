/** The parts of an operation's input. Each has its schema, its type and its help in one place. @module */
import * as v from "valibot";
import { count, type Field } from "../../platform/fields.ts";

export interface Parameter<T> {
  schema: v.GenericSchema<unknown, T>;
  brief: string;
  /** A `token` is a secret, so a command reads it from standard input and has no flag for it. */
  kind: "required" | "optional" | "list" | "toggle" | "token";
  /** What stands for the value in help, such as `ID`. */
  placeholder?: string;
  /** The value that is used if none is given, as a user would write it. */
  usual?: string;
  /** The name of its flag, where that differs from its own. */
  flag?: string;
}

export type ParameterSet = Record<string, Parameter<unknown>>;

/** The values of the parameters, once they are parsed. */
export type Values<Of> = { [Name in keyof Of]: Of[Name] extends Parameter<infer T> ? T : never };

export function required<T>(field: Field<T>, placeholder: string, brief: string): Parameter<T> {
  return { kind: "required", schema: field, placeholder, brief };
}

export function optional<T>(
  field: Field<T>,
  placeholder: string,
  brief: string,
): Parameter<T | undefined> {
  return omissible(required(field, placeholder, brief));
}

/** The same parameter, but it may be left out. JSON's null counts as left out. */
export function omissible<T>(parameter: Parameter<T>): Parameter<T | undefined> {
  return { ...parameter, kind: "optional", schema: v.nullish(parameter.schema, () => undefined) };
}

export function withDefault<T>(
  field: Field<T>,
  placeholder: string,
  brief: string,
  usual: string,
): Parameter<T> {
  return { kind: "optional", schema: v.nullish(field, usual), placeholder, brief, usual };
}

export function repeated<T>(
  list: v.GenericSchema<string[], T[]>,
  placeholder: string,
  brief: string,
  flag?: string,
): Parameter<T[]> {
  return { kind: "list", schema: v.nullish(list, []), placeholder, brief, flag };
}

export function toggle(brief: string): Parameter<boolean> {
  return { kind: "toggle", schema: v.nullish(v.boolean("must be true or false"), false), brief };
}

export function token(brief: string): Parameter<string> {
  return { kind: "token", schema: v.string("must be a token"), brief };
}

export const LARGEST_PAGE = 1000;

export function pageLimit(usual: number, most = LARGEST_PAGE): Parameter<number> {
  return withDefault(count(1, most), "N", `The size of the page, up to ${most}`, `${usual}`);
}
