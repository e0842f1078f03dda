import type { Output } from "../../../core/commands/terminal.ts";
import { PeppermillError } from "../../../platform/errors.ts";
import type { Delivered } from "../start.ts";

export function printDelivered(out: Output, delivered: Delivered): void {
  if (delivered.state === "aborted") {
    const message = `Delivery ${delivered.deliveryId} was aborted, so its token is not valid.`;
    throw new PeppermillError("wrong_state", message, "Start a new one.");
  }
  const next =
    "Once the Worker has opened a session, `peppermill-deliver recover` revokes the old credential.";
  out.record(delivered, !!delivered.waitsFor && !!delivered.predecessorId && next);
}
