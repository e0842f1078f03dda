/** The two-phase destruction: prepare → delete → complete with a proof of absence. @module */
import { digest } from "../../platform/digest.ts";
import { PeppermillError } from "../../platform/errors.ts";
import {
  auditAs,
  bestTime,
  type Caller,
  type Done,
  type Ledger,
  mutate,
  type Store,
} from "./mutation.ts";

/** The committed decision to destroy a pepper or an output key. Only this gives the right to delete. */
export interface Destruction {
  keyId: string;
  /** Names the rule, and the policy under which it was decided. */
  terms: string;
  preparedAt: number;
  completedAt: number | null;
  proof: string | null;
}

export interface DestructionTx extends Ledger {
  destructions: {
    get(keyId: string): Promise<Destruction | undefined>;
    open(): Promise<Destruction | undefined>;
    prepare(destruction: Pick<Destruction, "keyId" | "terms" | "preparedAt">): Promise<void>;
    complete(keyId: string, proof: string, at: number): Promise<void>;
  };
}

export interface Plan<Tx> {
  operation: string;
  keyId: string;
  terms: string;
  /** Throws unless the key may go. Runs in the transaction that prepares. */
  permit(tx: Tx, now: number): Promise<void>;
  /** Where the material is, in the order of deletion. */
  places: readonly string[];
  /** Deletes durably from one place, and returns only once the key is seen to be absent there. */
  erase(place: string): Promise<void>;
}

/** Running it again after a crash, with or without the mutation ID, finishes the job. */
export async function destroy<Tx extends DestructionTx>(
  store: Store<Tx>,
  caller: Caller,
  { operation, keyId, terms, ...plan }: Plan<Tx>,
): Promise<Done<{ keyId: string; proof: string }>> {
  const mutation = { caller, operation, request: { keyId, terms } };
  const { mutationId } = await mutate(store, mutation, async (tx, now) => {
    const earlier = await tx.destructions.get(keyId);
    if (earlier?.proof || earlier?.terms === terms) return { result: {}, events: [] };
    const open = await tx.destructions.open();
    if (open) {
      throw new PeppermillError(
        "conflict",
        `The destruction of ${open.keyId} is prepared and not finished.`,
        "Run the command that began it again, with the same options.",
      );
    }
    await plan.permit(tx, now);
    await tx.destructions.prepare({ keyId, terms, preparedAt: now });
    return { result: {}, events: [{ action: `${operation}.prepare`, keyId, detail: { terms } }] };
  });

  // From here on a crash leaves the prepared row, and with it the right to find the files gone.
  for (const place of plan.places) await plan.erase(place);
  return store.write(async (tx) => {
    const { preparedAt, completedAt } = (await tx.destructions.get(keyId))!;
    const absences = plan.places.map((place) => digest("absence", place, keyId, `${preparedAt}`));
    const proof = digest("destruction", ...absences);
    if (completedAt !== null) return { status: "existing", mutationId, keyId, proof };
    const at = await bestTime(tx);
    await tx.destructions.complete(keyId, proof, at);
    const event = { action: `${operation}.complete`, keyId, detail: { proof } };
    await auditAs(tx, caller, at, mutationId)([event]);
    return { status: "created", mutationId, keyId, proof };
  });
}
