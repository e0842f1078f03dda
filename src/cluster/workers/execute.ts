/** Running one approved delivery. The approval is consumed in the transaction that commits it. @module */
import { Expires } from "../../core/credentials/fields.ts";
import type { KeyReader } from "../../core/keys/key.ts";
import { auditAs, type Store, trustedTime } from "../../core/ledger/mutation.ts";
import { Duration, parse } from "../../platform/fields.ts";
import { type ApprovalTx, requireApproval, requireExecutable } from "../approvals/approval.ts";
import type { CommandFile } from "../approvals/protocol.ts";
import type { WorkerAction } from "./actions.ts";
import { type DeliveryTx, requireDelivery, type Transport } from "./delivery.ts";
import { type Delivered, issueToWorker, rotateWorker, type Warrant } from "./start.ts";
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
  // The slash keeps it apart from the IDs that users give.
  const caller = { actor: "worker-executor", mutation: `plan/${planId}` };
  const { plan, decider, delivery } = await store.read(async (tx) => {
    const approval = await requireApproval(tx, command);
    if (!approval.consumedAs) await requireExecutable(tx, approval, await trustedTime(tx));
    return {
      ...approval,
      delivery: approval.consumedAs ? await requireDelivery(tx, approval.consumedAs) : undefined,
    };
  });
  // Only a run that was cut off between its commit and its publication needs Kubernetes again.
  if (delivery && delivery.state !== "committed") {
    return { status: "existing", mutationId: caller.mutation, ...view(delivery) };
  }

  const { action } = plan;
  const transport = await open(action.target);
  const home = { store, keyring, transportFor: () => transport, transports: () => [transport] };
  const warrant: Warrant<ExecutorTx> = {
    target: action.target,
    check: async (tx, now) => requireExecutable(tx, await requireApproval(tx, command), now),
    async consume(tx, deliveryId, now) {
      await tx.approvals.consume(planId, deliveryId, now);
      const detail = {
        projectId,
        digest: command.digest,
        requester: plan.requester,
        decider,
        deliveryId,
      };
      await auditAs(tx, caller, now, caller.mutation)([{
        action: "worker.consume",
        subject: action.subject,
        detail,
      }]);
    },
  };
  const expires = action.expires ? parse(Expires, action.expires, "The plan") : undefined;
  if (action.kind === "issue") {
    return issueToWorker(home, caller, { ...action, expires }, action.target, warrant);
  }
  const overlap = parse(Duration, action.overlap, "The plan");
  return rotateWorker(home, caller, { subject: action.subject, expires, overlap }, warrant);
}
