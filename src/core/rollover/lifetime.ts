import { NEVER } from "../../platform/time.ts";
import type { Credential } from "../credentials/credential.ts";
import type { Expiry } from "../credentials/fields.ts";
import type { RolloverTx } from "./rollover.ts";

/**
 * The expiry that gives a replacement this credential's lifetime afresh. The lifetime runs from the
 * subject's first credential with this expiry, or each rollover that kept the expiry would cut it.
 */
export async function lifetimeOf(tx: RolloverTx, credential: Credential): Promise<Expiry> {
  const { subject, notBefore, expiresAt } = credential;
  if (expiresAt === NEVER) return { at: NEVER };
  const issuedAt = await tx.rollovers.firstIssued(subject, expiresAt);
  return { after: expiresAt - Math.max(issuedAt, notBefore) };
}
