import { advice } from "../../platform/advice.ts";
import { quote } from "../../platform/shell.ts";
import type { RolloverTx } from "../rollover/rollover.ts";
import type { EndingsTx } from "./entry.ts";

/** Somebody whose current token a restored database does not know. */
export interface Holder {
  subject: string;
  /** The credential to give a new token. Null if a new one must be issued. */
  credentialId: string | null;
}

/** The command that brings the holder a token. */
export async function newTokenLine(
  tx: EndingsTx & RolloverTx,
  { subject, credentialId }: Holder,
): Promise<string> {
  const isDelivered = credentialId
    ? await tx.rollovers.isDelivered(credentialId)
    : tx.endings.kind === "cluster" && subject.startsWith("worker:");
  if (isDelivered) {
    return `peppermill-deliver ${credentialId ? "rotate" : "issue"} ${quote(subject)}`;
  }
  return advice(
    credentialId
      ? `peppermill rollover start ${credentialId}`
      : `peppermill credential issue --subject ${quote(subject)}`,
  );
}
