import type { Credential } from "../credentials/credential.ts";
import type { Verifier } from "../credentials/verify.ts";
import type { EndingsFolder } from "../endings/entry.ts";
import type { JournaledStore } from "../endings/journaled_store.ts";
import type { Copies } from "../keys/key.ts";
import type { Store } from "../ledger/mutation.ts";
import type { RolloverHome } from "../rollover/rollover.ts";
import type { CoreTx } from "../sql/ports.ts";
import type { Check } from "../status/finding.ts";

/** All that the operations of `peppermill` and `peppermill-admin` work on. */
export interface AdminHome extends Omit<RolloverHome<CoreTx>, "keyring">, Copies {
  /** The executable's name, for examples and hints. */
  program: string;
  store: JournaledStore<CoreTx>;
  /** The database whatever its state, for the operations that change that state. */
  inAnyState: Store<CoreTx>;
  endings: EndingsFolder;
  verifier: Verifier;
  importFolder: string;
  /** When each credential was last used, or null if no use is recorded. */
  lastUsed(credentials: Credential[]): Promise<(number | null)[]>;
  /** What `status` checks on this kind of store alone. */
  checks: Check[];
  /** Makes the store if there is none yet. */
  prepare?(): void | Promise<void>;
}
