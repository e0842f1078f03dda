import type { ImportTx } from "../import/ports.ts";
import type { ClockTx } from "../ledger/audit.ts";
import type { StatusTx } from "../status/finding.ts";
import type { HomeTx } from "../status/home.ts";
import { credentials, identities } from "./credentials.ts";
import { endingsPorts } from "./endings.ts";
import { health } from "./health.ts";
import { imports } from "./imports.ts";
import { catalog, references } from "./keys.ts";
import { type Connection, run } from "./query.ts";
import { rollovers } from "./rollovers.ts";
import { saveWitness } from "./witness.ts";

export type CoreTx = ImportTx & StatusTx & HomeTx & ClockTx;

/** Every port of `peppermill` and `peppermill-admin`, over one transaction. */
export function corePorts(db: Connection): CoreTx {
  return {
    ...endingsPorts(db),
    ...health(db),
    confirm: (witness) => run(db, saveWitness(witness)),
    keys: catalog(db),
    references: (keyId, now) => references(db, keyId, now),
    credentials: credentials(db),
    identities: identities(db),
    rollovers: rollovers(db),
    imports: imports(db),
  };
}
