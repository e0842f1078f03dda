import type { CredentialTx } from "../credentials/credential.ts";

export interface Locator {
  locator: string;
  credentialId: string;
}

export interface Imports {
  locate(locators: string[]): Promise<Locator[]>;
  addLocators(locators: Locator[]): Promise<void>;
  /** recovery_required → staged. */
  bind(keyId: string, proofs: { digest: string; backupProof: string }): Promise<void>;
  /** staged → retired, for a key that was active elsewhere. */
  retire(keyId: string, at: number): Promise<void>;
}

export interface ImportTx extends CredentialTx {
  imports: Imports;
}
