/** Naming what goes wrong between here and PostgreSQL. @module */
import { PostgresError } from "postgres";
import { type Code, explain, PeppermillError } from "../../platform/errors.ts";
import { CA_FILE } from "../../site/site.ts";

/** The connection is `lost`, another transaction `contended` and won, or the server `refused`. */
export type Trouble = "lost" | "contended" | "refused";

/** A failure of the database itself, which the store may answer by trying again. */
export class DatabaseError extends PeppermillError {
  constructor(readonly trouble: Trouble, code: Code, message: string, hint: string) {
    super(code, message, hint);
  }
}

export function troubleOf(error: unknown): Trouble | undefined {
  return error instanceof DatabaseError ? error.trouble : undefined;
}

export function lost(reason: string): DatabaseError {
  return new DatabaseError(
    "lost",
    "store_unavailable",
    `No writable PostgreSQL answers: ${reason}.`,
    "Check the server and the URL in the config folder, and run it again.",
  );
}

const AGAIN = "Run it again.";
const CHECK_PASSWORD = "Check the URL in the config folder and the server's pg_hba.conf. " +
  "`peppermill-setup password ROLE` gives a role a new password.";

export function busy(): DatabaseError {
  return new DatabaseError("refused", "store_busy", "Every connection is in use.", AGAIN);
}

interface Diagnosis {
  trouble: Trouble;
  code: Code;
  hint: string;
}

const refused = (code: Code, hint: string): Diagnosis => ({ trouble: "refused", code, hint });

const BY_SQLSTATE: [RegExp, Diagnosis][] = [
  [/^(40001|40P01|23505)/, { trouble: "contended", code: "store_busy", hint: AGAIN }],
  [/^(55P03|57014)/, refused("store_busy", "Another change is taking long. Run it again.")],
  [/^53100/, refused("storage_full", "Free some space on the server, and run it again.")],
  [/^42501/, refused("role_mismatch", "See the database's privileges in docs/cluster.md.")],
  [/^XX00[12]/, refused("store_damaged", "Fail over to a standby, or restore the database.")],
  [/^23503/, refused("conflict", AGAIN)],
  [/^3D000/, refused("not_initialized", "Create the database, or correct the URL.")],
  [/^28/, refused("store_unavailable", CHECK_PASSWORD)],
];

/** The SQLSTATEs of a broken connection, and of a server that is starting, stopping, full or a standby. */
const GONE = /^(08|57P0|53300|25006|25P03)/;

/** As `explain`, for whatever the driver threw. It puts no password in a message. */
export function explainPostgres(thrown: unknown): PeppermillError {
  const { name, code = "", message } = thrown as Error & { code?: string };
  if (thrown instanceof PeppermillError || name === "NotCapable") return explain(thrown);
  // This process has run out of file descriptors, which says nothing about the server.
  if (code === "EMFILE" || code === "ENFILE") return explain(thrown);
  if (/CERT|TLS|SSL|SIGNATURE/.test(code) || /certificate/.test(message)) {
    return new DatabaseError(
      "refused",
      "store_unavailable",
      `PostgreSQL could not be verified: ${message}.`,
      `Put its CA in ${CA_FILE} in the config folder, and use a host name that its certificate ` +
        "has. Add ?sslmode=disable only where something else encrypts the connection.",
    );
  }
  if (!(thrown instanceof PostgresError) || GONE.test(code)) return lost(message);
  const known = BY_SQLSTATE.find(([state]) => state.test(code))?.[1] ??
    refused("store_unavailable", "Mend the cause, and run it again.");
  return new DatabaseError(
    known.trouble,
    known.code,
    `PostgreSQL refused: ${message}.`,
    known.hint,
  );
}
