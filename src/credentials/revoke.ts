/** Revocation never waits for the clock, and needs no key material. @module */
import { type AuditEvent, type Caller, type Done, end } from "../core/mutation.ts";
import { requireKey } from "../keys/key.ts";
import {
  type Credential,
  type CredentialHome,
  type CredentialTx,
  requireCredential,
} from "./credential.ts";
import { requireIdentity } from "./identities.ts";

export interface Revoked {
  credentialId: string;
  version: number;
  /** A rollover of this credential that is still open. Its other credential is not revoked. */
  openRolloverId: string | null;
}

export function revokeCredential(
  { store }: CredentialHome,
  caller: Caller,
  request: { credentialId: string; expectVersion?: number },
): Promise<Done<Revoked>> {
  const { credentialId, expectVersion } = request;
  const mutation = { caller, operation: "credential.revoke", request, pure: true };
  return end(store, mutation, async (tx, now) => {
    const credential = await requireCredential(tx, credentialId, expectVersion);
    const events = await revoke(tx, [credential], now);
    const openRolloverId = await tx.credentials.openHandover(credentialId) ?? null;
    const version = credential.version + events.length;
    return { result: { credentialId, version, openRolloverId }, events };
  });
}

/** Revokes all credentials of a subject, or on a key, or both, in one transaction. */
export function revokeAll(
  { store }: CredentialHome,
  caller: Caller,
  request: { subject?: string; key?: string },
): Promise<Done<{ revoked: number }>> {
  const action = "credential.revoke_all";
  return end(store, { caller, operation: action, request }, async (tx, now, audit) => {
    if (request.key) await requireKey(tx, request.key);
    if (request.subject) await requireIdentity(tx, request.subject);
    let revoked = 0;
    let after: string | undefined;
    while (true) {
      const page = await tx.credentials.list({ ...request, liveAt: -1, after, limit: 1000 });
      if (page.length === 0) break;
      await audit(await revoke(tx, page, now));
      revoked += page.length;
      after = page.at(-1)!.credentialId;
    }
    const summary = { action, subject: request.subject, keyId: request.key, detail: { revoked } };
    return { result: { revoked }, events: revoked > 0 ? [summary] : [] };
  });
}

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
