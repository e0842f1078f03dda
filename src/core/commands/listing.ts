/** The command for a listing: one page with a cursor, or with `--all` a stream of every row. @module */
import { quote } from "../../platform/shell.ts";
import type { Listing } from "../operations/listing.ts";
import { type Parameter, type ParameterSet, toggle, type Values } from "../operations/parameter.ts";
import { type Command, command, type Help, withArgument } from "./command.ts";
import type { Output } from "./terminal.ts";

export const ALL: Parameter<boolean> = toggle("Every page; with --json, as JSON Lines");

export function listCommand<Home, Filter extends ParameterSet, Row extends object, Cursor>(
  listing: Listing<Home, Filter, Row, Cursor>,
  home: NoInfer<Home>,
  { columns, positional, ...help }: Help & {
    columns: (keyof Row & string)[];
    positional?: keyof Filter & string;
  },
): Command {
  return command({
    ...help,
    brief: listing.brief,
    options: { ...withArgument(listing.input, positional), all: ALL },
    run: (input, out) => printList(listing, home, input as never, out, columns),
  });
}

export async function printList<Home, Filter extends ParameterSet, Row extends object, Cursor>(
  listing: Listing<Home, Filter, Row, Cursor>,
  home: NoInfer<Home>,
  input: Values<typeof listing.input> & { all: boolean },
  out: Output,
  columns: (keyof Row & string)[],
): Promise<void> {
  if (!input.all) {
    const { rows, next } = await listing.run(home, input);
    out.table({ [listing.name]: rows, next }, rows, columns);
    if (next !== null) out.note(`\nFor more, add \`--after ${quote(`${next}`)}\`, or \`--all\`.`);
    return;
  }
  let isEmpty = true;
  for await (const rows of listing.all(home, input)) {
    if (out.json) out.lines(rows);
    else out.table({}, rows, columns);
    isEmpty = false;
  }
  if (isEmpty) out.note("None.");
}
