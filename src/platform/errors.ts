/** The one error class, and the catalogue of its codes. @module */
import { advice } from "./advice.ts";

/** Each code with its exit status: 1 refused, 2 invalid input, 3 conflict, 4 unavailable. */
export const CODES = {
  denied: [1, "The token is not valid"],
  insufficient_scope: [1, "The token is valid but lacks a required scope"],
  unauthenticated: [1, "There is no login, or the manager does not accept it"],
  forbidden: [1, "The user lacks the role in the project, or may not take this step of a plan"],
  quota_exceeded: [1, "The user's quota for this minute is used up"],
  package_refused: [1, "A package is malformed, altered, unsigned or not from a trusted publisher"],
  output_altered: [1, "An output's ciphertext or metadata is not as it was sealed"],
  deletion_scheduled: [1, "The KMS will delete the key later, and its retirement is not complete"],
  not_found: [1, "Nothing has that ID"],
  wrong_state: [1, "The credential, identity, pepper or rollover is in a state that forbids this"],
  keyring_full: [1, "The keyring already holds 8 peppers"],
  proof_mismatch: [1, "The digest, token or pepper is not the expected one"],
  key_in_use: [1, "Something still needs the pepper or output key, or a retention period runs"],
  key_not_distributed: [1, "A running gate does not have the staged pepper yet"],
  clock_suspect: [1, "The clock disagrees with the time that was recorded"],
  period_unknown: [1, "The journal of endings is missing or has a gap"],
  invalid_input: [2, "An argument or the input is malformed or past a limit"],
  mutation_conflict: [3, "The mutation ID was already used with other fields"],
  conflict: [3, "Another change came first, or is still open"],
  target_unavailable: [4, "Kubernetes, or a Worker's file, cannot be reached or used"],
  inventory_full: [4, "There are too many stages to list"],
  not_initialized: [4, "There is no database or no active pepper"],
  key_unavailable: [4, "A pepper's file is missing or altered"],
  unsafe_file: [4, "A file or folder has the wrong owner, mode or type"],
  store_newer: [4, "The database was written by a newer release"],
  time_unknown: [4, "The verdict depends on a clock that cannot be trusted"],
  restore_needed: [4, "The database is an older copy, and `restore` has not run on it"],
  home_moved: [4, "The home was exported to a cluster"],
  store_damaged: [4, "Part of the database cannot be read"],
  store_busy: [4, "The database could not be locked"],
  store_unavailable: [4, "The database could not be read or written"],
  commit_unknown: [4, "The database went away during the commit; a replay shows the outcome"],
  schema_mismatch: [4, "The server, its migrations or its schema are not what this release needs"],
  role_mismatch: [4, "The database role has more or fewer privileges than its contract"],
  access_mismatch: [4, "A ServiceAccount has more or fewer rights than it should"],
  keyset_refused: [4, "A keyset is malformed, or is no successor of the pinned one"],
  manager_unavailable: [4, "A manager cannot be reached, or is not ready"],
  registry_unavailable: [4, "A registry cannot be reached, or does not give what was asked for"],
  kms_unavailable: [4, "The KMS that holds the output keys cannot be reached, or refuses"],
  storage_full: [4, "A disk is full"],
  sandbox_refused: [4, "The executable was not built with access to a path or address"],
  io_error: [4, "The operating system reported an error"],
  internal: [4, "A fault in Peppermill"],
} as const;

/** A stable name for a kind of failure. */
export type Code = keyof typeof CODES;

/** `message` says what happened and `hint` what to do next. Neither ever holds a secret. */
export class PeppermillError extends Error {
  override readonly name = "PeppermillError";
  readonly code: Code;
  readonly hint: string | null;

  constructor(code: Code, message: string, hint: string | null = null) {
    super(message);
    this.code = code;
    this.hint = hint && advice(hint);
  }

  /** The exit status of a command that fails this way. */
  get exitStatus(): number {
    return CODES[this.code][0];
  }
}

/** Gives whatever was thrown a code from the catalogue. */
export function explain(thrown: unknown): PeppermillError {
  if (thrown instanceof PeppermillError) return thrown;
  const { message, code } = thrown as Error & { code?: unknown };
  if (thrown instanceof Deno.errors.NotCapable) {
    return new PeppermillError(
      "sandbox_refused",
      `The sandbox refused: ${message.replace(/, (run again|specify) .*/s, "")}.`,
      "Use a path inside the home, or change `folders` in the site and build again.",
    );
  }
  if (code === "ENOSPC" || code === "EDQUOT") {
    return new PeppermillError("storage_full", message, "Free some space and run it again.");
  }
  if (typeof code === "string" && /^E[A-Z]+$/.test(code)) {
    return new PeppermillError("io_error", message, "Mend the cause and run it again.");
  }
  return new PeppermillError("internal", message, "Please report this.");
}
