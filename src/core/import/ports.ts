import type { CredentialTx, Version } from "../credentials/credential.ts";
import type { Stamp } from "../ledger/mutation.ts";

export interface LookupRow {
  lookupId: string;
  credentialId: string;
}

export interface Unfinished {
  prefix: string;
  /**
   * `staging`: its credentials are hidden, and more may come. `committed`: they are visible, and
   * some lack their audit event. `abandoned`: they are hidden, and wait to be deleted.
   */
  state: "staging" | "committed" | "abandoned";
  /** The count of its transactions so far. Others see from its growth that it is still running. */
  beats: number;
  /** When it began. */
  at: number;
}

/** The credential that an imported token already has. */
export interface Known
  extends Pick<Version, "state" | "digest" | "subject" | "scopes" | "rate" | "expiresAt"> {
  lookupId: string;
  /** The prefix of the unfinished import that hides it. */
  hiddenBy: string | null;
}

export interface Imports {
  /** Leaves out hidden credentials. */
  findByLookupId(lookupIds: string[]): Promise<LookupRow[]>;
  /** Includes hidden credentials. */
  known(lookupIds: string[]): Promise<Known[]>;
  addLookupIds(lookupIds: LookupRow[]): Promise<void>;
  /** Oldest first. */
  unfinished(): Promise<Unfinished[]>;
  /** From now on, credentials whose IDs have this prefix are hidden. */
  begin(prefix: string, stamp: Stamp): Promise<void>;
  /** Counts one more beat. False unless the import is staging, and had exactly `beats`. */
  beat(prefix: string, beats: number): Promise<boolean>;
  /** Does nothing unless the import is staging. */
  decide(prefix: string, state: "committed" | "abandoned"): Promise<void>;
  /**
   * Audits up to `limit` more credentials of a committed import, or deletes as many of an abandoned
   * one. After the last it forgets the import. Resolves to whether more may remain.
   */
  finishSome(prefix: string, at: number, limit: number): Promise<boolean>;
  /** recovery_required → staged. */
  bind(keyId: string, proofs: { digest: string; backupProof: string }): Promise<void>;
  /** staged → retired, for a pepper that was active elsewhere. */
  retire(keyId: string, at: number): Promise<void>;
}

export interface ImportTx extends CredentialTx {
  imports: Imports;
}
