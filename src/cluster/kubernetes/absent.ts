/** Takes the client's place in the build for a site that names no cluster. @module */
import { PeppermillError } from "../../platform/errors.ts";

export function connect(): never {
  throw new PeppermillError(
    "sandbox_refused",
    "The site names no Kubernetes cluster.",
    "Add `kubernetes` to the site.",
  );
}
