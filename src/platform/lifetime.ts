/** How a resident process starts and stops. @module */
import { type Address, formatAddress } from "./address.ts";
import { PeppermillError } from "./errors.ts";
import { SECOND } from "./time.ts";

/** How long requests under way get to finish after a signal. */
export const GRACE = 5 * SECOND;

export function signalled(): Promise<void> {
  return new Promise((stop) => {
    for (const signal of ["SIGTERM", "SIGINT"] as const) Deno.addSignalListener(signal, stop);
  });
}

export function cannotListen(
  address: Address,
  { message }: Error,
  setting: string,
): PeppermillError {
  return new PeppermillError(
    "io_error",
    `Cannot listen on ${formatAddress(address)}: ${message}.`,
    `Stop what listens there, or change \`${setting}\` in the site.`,
  );
}

export function cannotAccept(cause: string): PeppermillError {
  return new PeppermillError(
    "io_error",
    `New connections are not being accepted: ${cause}.`,
    "It recovers by itself once connections close. If this repeats, raise the limit on open files.",
  );
}
