/** The store of a cluster's executable that can revoke, and so keeps the journal of endings. @module */
import type { EndingsFolder, EndingsTx } from "../../core/endings/entry.ts";
import { type JournaledStore, withJournal } from "../../core/endings/journaled_store.ts";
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

/** Endings have their own connection, which skips the check of the role. Each opens on first use. */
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
