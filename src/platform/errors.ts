/** The one error class, and the catalogue of its codes. @module */
import { advice } from "./advice.ts";

/**
 * Each code with its exit status: 1 refused, 2 invalid input, 3 conflict, 4 unavailable. Their
 * meanings are in `library/errors.ts`, so that no executable carries them.
 */
export const EXIT_STATUS = {
  denied: 1,
  insufficient_scope: 1,
  unauthenticated: 1,
  forbidden: 1,
  quota_exceeded: 1,
  package_refused: 1,
  output_altered: 1,
  deletion_scheduled: 1,
  not_found: 1,
  wrong_state: 1,
  keyring_full: 1,
  proof_mismatch: 1,
  key_in_use: 1,
  key_not_distributed: 1,
  clock_suspect: 1,
  period_unknown: 1,
  invalid_input: 2,
  mutation_conflict: 3,
  conflict: 3,
  target_unavailable: 4,
  inventory_full: 4,
  not_initialized: 4,
  key_unavailable: 4,
  unsafe_file: 4,
  store_newer: 4,
  time_unknown: 4,
  restore_needed: 4,
  home_moved: 4,
  store_damaged: 4,
  store_busy: 4,
  store_unavailable: 4,
  commit_unknown: 4,
  schema_mismatch: 4,
  role_mismatch: 4,
  access_mismatch: 4,
  keyset_refused: 4,
  manager_unavailable: 4,
  registry_unavailable: 4,
  kms_unavailable: 4,
  storage_full: 4,
  site_refused: 4,
  sandbox_refused: 4,
  io_error: 4,
  internal: 4,
} as const;

/** A stable name for a kind of failure. */
export type Code = keyof typeof EXIT_STATUS;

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
    return EXIT_STATUS[this.code];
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
      "Use a path inside the home, or change `folders` in the site.",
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
