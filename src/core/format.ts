import { PeppermillError } from "./errors.ts";

/** Refuses a database that a newer release has written. */
export function refuseNewer(format: number, newest: number): void {
  if (format <= newest) return;
  throw new PeppermillError(
    "store_newer",
    `The database has format ${format}, and this release reads up to ${newest}.`,
    "Use the newer release. The database was not changed.",
  );
}
