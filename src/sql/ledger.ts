import type { AuditLog } from "../core/audit.ts";
import type { ImportTx } from "../imports/ports.ts";
import type { StatusTx } from "../status/status.ts";
import { countExpiring, credentials, identities } from "./credentials.ts";
import { handovers } from "./handovers.ts";
import { imports } from "./imports.ts";
import { journal } from "./journal.ts";
import { catalog, references } from "./keys.ts";
import type { Connection } from "./query.ts";

export type Ledger = ImportTx & StatusTx & AuditLog;

/** Every port of the issuing authority, over one transaction. */
export function ledger(db: Connection): Ledger {
  return {
    ...journal(db),
    keys: catalog(db),
    references: (keyId, now) => references(db, keyId, now),
    credentials: credentials(db),
    countExpiring: (from, to, limit) => countExpiring(db, from, to, limit),
    identities: identities(db),
    handovers: handovers(db),
    imports: imports(db),
  };
}
