import { PeppermillError } from "../../platform/errors.ts";

/** The format that this release writes: how many migrations each store has. */
export const FORMAT = 2;

/** Refuses a database that needs a newer release. */
export function refuseNewer(format: number): void {
  if (format <= FORMAT) return;
  throw new PeppermillError(
    "store_newer",
    `The database has format ${format}, and this release reads up to ${FORMAT}.`,
    "Use the newer release. The database was not changed.",
  );
}
