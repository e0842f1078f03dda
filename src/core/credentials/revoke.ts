/** Revocation never waits for the clock, and needs no key material. @module */
import type { AuditEvent } from "../ledger/mutation.ts";
import type { Credential, CredentialTx } from "./credential.ts";

/** Appends a revoked version of each credential that has none, and returns their events. */
export async function revoke(
  tx: CredentialTx,
  credentials: Credential[],
  now: number,
): Promise<AuditEvent[]> {
  const active = credentials.filter(({ state }) => state === "active");
  await tx.credentials.append(active.map((credential) => (
    { ...credential, version: credential.version + 1, state: "revoked", createdAt: now }
  )));
  return active.map(({ subject, credentialId, keyId }) => (
    { action: "credential.revoke", subject, credentialId, keyId }
  ));
}
