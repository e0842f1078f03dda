import { NEVER } from "../../platform/time.ts";
import type { Credential } from "../credentials/credential.ts";
import type { Expiry } from "../credentials/fields.ts";
import type { RolloverTx } from "./rollover.ts";

/**
 * The expiry that lets a replacement last as long as this credential was meant to. One that
 * inherited its expiry was not meant to be the shorter, so the first that had it is measured.
 */
export async function lifetimeOf(tx: RolloverTx, credential: Credential): Promise<Expiry> {
  const { subject, notBefore, expiresAt } = credential;
  if (expiresAt === NEVER) return { at: NEVER };
  const issuedAt = await tx.rollovers.firstIssued(subject, expiresAt);
  return { after: expiresAt - Math.max(issuedAt, notBefore) };
}
