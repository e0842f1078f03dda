/** Running one approved delivery. The approval is consumed in the transaction that commits it. @module */
import { Expires } from "../../core/credentials/fields.ts";
import type { KeyReader } from "../../core/keys/key.ts";
import { auditAs, type Store, trustedTime } from "../../core/ledger/mutation.ts";
import { Duration, parse } from "../../platform/fields.ts";
import { type ApprovalTx, requireApproval, requireExecutable } from "../approvals/approval.ts";
import type { CommandFile } from "../approvals/protocol.ts";
import type { WorkerAction } from "./actions.ts";
import { type DeliveryTx, requireDelivery, type Transport } from "./delivery.ts";
import { type Delivered, type DeliveryApproval, issueToWorker, rotateWorker } from "./start.ts";
import type { SecretTarget } from "./target.ts";
import { view } from "./view.ts";

export type ExecutorTx = DeliveryTx & ApprovalTx<WorkerAction>;

export interface Executor {
  store: Store<ExecutorTx>;
  keyring: KeyReader;
  /** Asks Kubernetes for a token that is good for this one target. */
  open(target: SecretTarget): Promise<Transport>;
}

export async function execute(
  { store, keyring, open }: Executor,
  command: CommandFile,
): Promise<Delivered> {
  const { projectId, planId } = command;
  // No mutation ID that a user gives has a slash, so none can collide with this one.
  const caller = { actor: "worker-executor", mutation: `plan/${planId}` };
  const { plan, decider, delivery } = await store.read(async (tx) => {
    const found = await requireApproval(tx, command);
    if (found.consumedAs) {
      return { ...found, delivery: await requireDelivery(tx, found.consumedAs) };
    }
    await requireExecutable(tx, found, await trustedTime(tx));
    return { ...found, delivery: undefined };
  });
  // Only a run that was cut off between its commit and its publication needs Kubernetes again.
  if (delivery && delivery.state !== "committed") {
    return { status: "existing", mutationId: caller.mutation, ...view(delivery) };
  }

  const { action } = plan;
  const transport = await open(action.target);
  const home = { store, keyring, transportFor: () => transport, transports: () => [transport] };
  const approval: DeliveryApproval<ExecutorTx> = {
    target: action.target,
    check: async (tx, now) => requireExecutable(tx, await requireApproval(tx, command), now),
    async consume(tx, deliveryId, now) {
      await tx.approvals.consume(planId, deliveryId, now);
      const { requester } = plan;
      const detail = { projectId, digest: command.digest, requester, decider, deliveryId };
      const event = { action: "worker.consume", subject: action.subject, detail };
      await auditAs(tx, caller, now, caller.mutation)([event]);
    },
  };
  const expires = action.expires ? parse(Expires, action.expires, "The plan") : undefined;
  if (action.kind === "issue") {
    return issueToWorker(home, caller, { ...action, expires }, action.target, approval);
  }
  const overlap = parse(Duration, action.overlap, "The plan");
  return rotateWorker(home, caller, { subject: action.subject, expires, overlap }, approval);
}
