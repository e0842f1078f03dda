/** Exactly one database answers for a credential. This says when one no longer does. @module */
import { PeppermillError } from "../../platform/errors.ts";

/**
 * `rewound`: it lacks changes that were once committed, and waits for `restore`. `copied`: the same,
 * before any command has audited that. `moved`: a cluster has taken its place.
 */
export type HomeState = "serving" | "copied" | "rewound" | "moved";

export function notServing(state: Exclude<HomeState, "serving">): PeppermillError {
  if (state === "moved") {
    return new PeppermillError(
      "home_moved",
      "This home was exported to a cluster, and no longer answers for its credentials.",
      "Use `peppermill-admin` and the cluster's gates. If the import failed, run it again, or " +
        "take the home back with `peppermill export --cancel`.",
    );
  }
  return new PeppermillError(
    "restore_needed",
    "The database is an older copy, and may hold tokens that have been ended since.",
    "Run `peppermill restore --in-place`.",
  );
}
