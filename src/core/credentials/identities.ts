import { PeppermillError } from "../../platform/errors.ts";
import { quote } from "../../platform/shell.ts";
import { type Caller, type Done, end, mutate } from "../ledger/mutation.ts";
import type { CredentialHome, CredentialTx, Identity } from "./credential.ts";

type Changed = Done<{ subject: string; state: Identity["status"] }>;

export function registerIdentity(
  { store }: CredentialHome,
  caller: Caller,
  subject: string,
): Promise<Changed> {
  const action = "identity.register";
  const mutation = { caller, operation: action, request: { subject }, pure: true };
  return mutate(store, mutation, async (tx, now) => {
    const [known] = await tx.identities.get([subject]);
    if (!known) await tx.identities.add([subject], now);
    else if (await tx.identities.isListed(subject)) {
      return { result: { subject, state: known.status }, events: [] };
    }
    return { result: { subject, state: "active" }, events: [{ action, subject }] };
  });
}

/** Disabling stops all of a subject's credentials at once, and enabling brings them back. */
export function setIdentityStatus(
  { store }: CredentialHome,
  caller: Caller,
  subject: string,
  status: Identity["status"],
): Promise<Changed> {
  const action = status === "active" ? "identity.enable" : "identity.disable";
  const mutation = { caller, operation: action, request: { subject }, pure: true };
  return (status === "disabled" ? end : mutate)(store, mutation, async (tx, now) => {
    const result = { subject, state: status };
    const unchanged = (await requireIdentity(tx, subject)).status === status;
    // An older copy records the change anyway, or its restore could replay an enabling over it.
    if (unchanged && tx.state() === "serving") return { result, events: [] };
    await tx.identities.change([subject], status, now);
    return { result, events: [{ action, subject }] };
  });
}

export async function requireIdentity(tx: CredentialTx, subject: string): Promise<Identity> {
  const [identity] = await tx.identities.get([subject]);
  if (identity) return identity;
  throw new PeppermillError(
    "not_found",
    `There is no identity ${subject}.`,
    "See `peppermill identity list`.",
  );
}

/** Refuses disabled subjects, and registers new ones without an audit event of their own. */
export async function registerSubjects(
  tx: CredentialTx,
  subjects: string[],
  now: number,
): Promise<void> {
  await tx.identities.add(await findNew(tx, subjects), now);
}

/** The subjects that are not registered yet. Refuses disabled ones. */
export async function findNew(tx: CredentialTx, subjects: string[]): Promise<string[]> {
  const unknown = new Set(subjects);
  for (const { subject, status } of await tx.identities.get([...unknown])) {
    if (status === "disabled") {
      throw new PeppermillError(
        "wrong_state",
        `Identity ${subject} is disabled.`,
        `Run \`peppermill identity enable ${quote(subject)}\`.`,
      );
    }
    unknown.delete(subject);
  }
  return [...unknown];
}
