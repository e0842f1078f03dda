/**
 * An operation is one thing that a user can ask for, with its input and its result. A command and
 * a library call only translate it, so they cannot differ.
 * @module
 */
import type * as v from "valibot";
import { Label, MutationId, record } from "../../platform/fields.ts";
import type { Caller } from "../ledger/mutation.ts";
import { optional, type ParameterSet, type Values } from "./parameter.ts";

/** An operation that needs no caller, as a query does not. `home` is what it works on. */
export interface Operation<Home, Input extends ParameterSet, Result> {
  brief: string;
  input: Input;
  run(home: Home, input: Values<Input>): Result | Promise<Result>;
}

/** An operation that is audited under its caller's name, and can be replayed. */
export interface Change<Home, Input extends ParameterSet, Result> {
  isChange: true;
  brief: string;
  input: Input;
  run(home: Home, input: Values<Input>, caller: Caller): Promise<Result>;
}

export function operation<Home, Input extends ParameterSet, Result>(
  definition: Operation<Home, Input, Result>,
): Operation<Home, Input, Result> {
  return definition;
}

export function change<Home, Input extends ParameterSet, Result>(
  definition: Omit<Change<Home, Input, Result>, "isChange">,
): Change<Home, Input, Result> {
  return { ...definition, isChange: true };
}

/** What a local caller may say of itself, beside the input of a change. */
export const CALLER = {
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

/** Takes the values of `CALLER` out of a change's input. */
export function splitCaller<Input extends Values<typeof CALLER>>(
  { mutation, actor = usualActor(), authenticationId, requestId, ...input }: Input,
): { caller: Caller; input: Omit<Input, keyof typeof CALLER> } {
  return { caller: { actor, mutation, authenticationId, requestId }, input };
}

/** The schema of an object that has these parameters and no others. */
export function schemaOf<Input extends ParameterSet>(
  parameters: Input,
): v.GenericSchema<unknown, Values<Input>> {
  const entries = Object.entries(parameters).map(([name, { schema }]) => [name, schema]);
  return record(Object.fromEntries(entries)) as never;
}
