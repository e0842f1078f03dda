/** What the library's exports that change a home share. @module */
import { withJournal } from "../core/endings/journaled_store.ts";
import { endingsFolder } from "../core/files/journal.ts";
import type { Store } from "../core/ledger/mutation.ts";
import { CALLER, type Change, schemaOf, splitCaller } from "../core/operations/operation.ts";
import type { ParameterSet, Values } from "../core/operations/parameter.ts";
import { corePorts, type CoreTx } from "../core/sql/ports.ts";
import { sqliteStore } from "../core/sqlite/store.ts";
import { explain } from "../platform/errors.ts";
import { parse } from "../platform/fields.ts";
import type { EdgeSite } from "../site/site.ts";

export interface Writer<Parts> extends Disposable {
  /**
   * Runs an operation, with a call's arguments as its input. Whatever goes wrong rejects with a
   * `PeppermillError`. The result has a `warning` while the journal of endings is behind.
   */
  call<Input extends ParameterSet, Result>(
    operation: Change<Parts & { store: Store<CoreTx> }, Input, Result>,
    given: object | undefined,
  ): Promise<Result>;
}

/** `parts` are what the export's operations need beside the database. */
export function openWriter<Parts>(site: EdgeSite, parts: Parts): Writer<Parts> {
  const database = sqliteStore(site, corePorts);
  let warning: string | undefined;
  const store = withJournal(database, {
    folder: endingsFolder(site),
    onOutcome: (text) => warning = text,
  });
  return {
    async call(operation, given = {}) {
      try {
        const values = parse(schemaOf({ ...operation.input, ...CALLER }), given, "Options");
        const { input, caller } = splitCaller(values as Values<typeof CALLER>);
        const result = await operation.run({ ...parts, store }, input as never, caller);
        return warning ? { ...result, warning } : result;
      } catch (error) {
        throw explain(error);
      }
    },
    [Symbol.dispose]: database[Symbol.dispose],
  };
}
