/** Revocation never waits for the clock, and needs no pepper. @module */
import type { AuditEvent } from "../ledger/mutation.ts";
import type { Credential, CredentialTx, Version } from "./credential.ts";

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
  return eventsOf("credential.revoke", active);
}

/** One audit event of this action for each credential. */
export function eventsOf(action: string, credentials: Version[]): AuditEvent[] {
  return credentials.map(({ subject, credentialId, keyId }) => (
    { action, subject, credentialId, keyId }
  ));
}
