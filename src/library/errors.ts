/** The one error class, and what each of its codes means. @module */
import { type Code, EXIT_STATUS } from "../platform/errors.ts";

export { type Code, explain, PeppermillError } from "../platform/errors.ts";

const MEANINGS: Record<Code, string> = {
  denied: "The token is not valid",
  insufficient_scope: "The token is valid but lacks a required scope",
  unauthenticated: "There is no login, or the manager does not accept it",
  forbidden: "The user lacks the role in the project, or may not take this step of a plan",
  quota_exceeded: "The user's quota for this minute is used up",
  package_refused: "A package is malformed, altered, unsigned or not from a trusted publisher",
  output_altered: "An output's ciphertext or metadata is not as it was sealed",
  deletion_scheduled: "The KMS will delete the key later, and its destruction is not complete",
  not_found: "Nothing has that ID",
  wrong_state: "The credential, identity, pepper or rollover is in a state that forbids this",
  keyring_full: "The keyring already holds 8 peppers",
  proof_mismatch: "The digest, token or pepper is not the expected one",
  key_in_use: "Something still needs the pepper or output key, or a retention period runs",
  key_not_distributed: "A running gate does not have the staged pepper yet",
  clock_suspect: "The clock disagrees with the time that was recorded",
  period_unknown: "The journal of endings is missing or has a gap",
  invalid_input: "An argument or the input is malformed or past a limit",
  mutation_conflict: "The mutation ID was already used with other fields",
  conflict: "Another change came first, or is still open",
  target_unavailable: "Kubernetes, or a Worker's file, cannot be reached or used",
  inventory_full: "There are too many stages to list",
  not_initialized: "There is no database or no active pepper",
  key_unavailable: "A pepper's file is missing or altered",
  unsafe_file: "A file or folder has the wrong owner, mode or type",
  store_newer: "The database was written by a newer release",
  time_unknown: "The verdict depends on a clock that cannot be trusted",
  restore_needed: "The database is an older copy, and `restore` has not run on it",
  home_moved: "The home was exported to a cluster",
  store_damaged: "Part of the database cannot be read",
  store_busy: "The database could not be locked",
  store_unavailable: "The database could not be read or written",
  commit_unknown: "The database went away during the commit; a replay shows the outcome",
  schema_mismatch: "The server, its migrations or its schema are not what this release needs",
  role_mismatch: "The database role has more or fewer privileges than its contract",
  access_mismatch: "A ServiceAccount has more or fewer rights than it should",
  keyset_refused: "A keyset is malformed, or is no successor of the pinned one",
  manager_unavailable: "A manager cannot be reached, or is not ready",
  registry_unavailable: "A registry cannot be reached, or does not give what was asked for",
  kms_unavailable: "The KMS that holds the output keys cannot be reached, or refuses",
  storage_full: "A disk is full",
  site_refused: "The site cannot be read, or could have been changed by those whom it confines",
  sandbox_refused: "The site gives this command no access to a path or address",
  io_error: "The operating system reported an error",
  internal: "A fault in Peppermill",
};

/** Each code with its exit status and its meaning. */
export const CODES = Object.fromEntries(
  Object.entries(EXIT_STATUS).map(([code, status]) => [code, [status, MEANINGS[code as Code]]]),
) as Record<Code, [status: number, meaning: string]>;
