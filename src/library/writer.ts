/** What the library's exports that change a home share. @module */
import type * as v from "valibot";
import { withJournal } from "../core/endings/keep.ts";
import { endingsFolder } from "../core/files/journal.ts";
import type { Caller, Store } from "../core/ledger/mutation.ts";
import { corePorts, type CoreTx } from "../core/sql/ports.ts";
import { sqliteStore } from "../core/sqlite/store.ts";
import type { EdgeSite } from "../site/site.ts";
import { change, type ChangeOptions } from "./home.ts";

export interface Writer extends Disposable {
  store: Store<CoreTx>;
  /** Parses a call's options and runs it. Its result has a `warning` while the journal is behind. */
  change<Entries extends v.ObjectEntries, Result>(
    entries: Entries,
    options: ChangeOptions,
    run: (
      caller: Caller,
      request: v.InferOutput<v.StrictObjectSchema<Entries, undefined>>,
    ) => Promise<Result>,
  ): Promise<Result>;
}

export function openWriter(site: EdgeSite): Writer {
  const store = sqliteStore(site, corePorts);
  let warning: string | undefined;
  const keeper = { folder: endingsFolder(site), onOutcome: (text?: string) => warning = text };
  return {
    store: withJournal(store, keeper),
    async change(entries, options, run) {
      const result = await change(entries, options, run);
      return warning ? { ...result, warning } : result;
    },
    [Symbol.dispose]: store[Symbol.dispose],
  };
}
