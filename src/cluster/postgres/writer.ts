/** The store of a writer on a cluster that can end things, and so keeps the journal. @module */
import type { EndingsFolder, EndingsTx } from "../../core/endings/entry.ts";
import { type JournaledStore, withJournal } from "../../core/endings/keep.ts";
import { endingsFolder } from "../../core/files/journal.ts";
import type { Store } from "../../core/ledger/mutation.ts";
import type { Connection } from "../../core/sql/query.ts";
import type { ClusterSite, Login } from "../../site/site.ts";
import { Database } from "./database.ts";
import { readiness } from "./readiness.ts";
import { postgresStore } from "./store.ts";

export interface ClusterWriter<Tx> extends AsyncDisposable {
  database: Database;
  store: JournaledStore<Tx>;
  /** The database whatever its state, for `restore`. */
  inAnyState: Store<Tx>;
  endings: EndingsFolder;
}

/** Endings have a connection of their own, which proves less. Each is opened only if it is used. */
export function clusterWriter<Tx extends EndingsTx>(
  site: ClusterSite,
  login: Login,
  ports: (db: Connection) => Tx,
  onOutcome: (warning: string | undefined) => void,
): ClusterWriter<Tx> {
  const database = new Database(site, login);
  const lenient = new Database(site, login, { prove: readiness(login, "ending") });
  const store = {
    ...postgresStore(database, ports),
    lenient: postgresStore(lenient, ports, "endings"),
  };
  const endings = endingsFolder(site);
  return {
    database,
    store: withJournal(store, { folder: endings, onOutcome }),
    inAnyState: postgresStore(database, ports, "endings"),
    endings,
    async [Symbol.asyncDispose]() {
      await Promise.all([database, lenient].map((one) => one[Symbol.asyncDispose]()));
    },
  };
}
