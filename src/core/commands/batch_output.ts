/** Printing a batch's tokens. One that cannot be printed is nobody's, and is revoked. @module */
import { explain, PeppermillError } from "../../platform/errors.ts";
import type { CredentialHome } from "../credentials/credential.ts";
import type { Shown } from "../credentials/issue.ts";
import { revoke } from "../credentials/revoke.ts";
import { type Caller, end } from "../ledger/mutation.ts";
import { type Output, syncStdout } from "./terminal.ts";

/** The result for one line of the input. */
interface Result {
  line: number;
  shown: Shown;
}

export async function printTokens(
  home: CredentialHome,
  caller: Caller,
  out: Output,
  results: Result[],
): Promise<void> {
  let [written, failure]: [number, unknown?] = [0];
  try {
    // Line by line, because a write that fails does not tell how far it got.
    for (; written < results.length; written++) out.lines([results[written].shown]);
  } catch (error) {
    failure = error;
  }
  try {
    await syncStdout();
  } catch (error) {
    // None of these lines is known to be on the disk. The earlier ones were synced.
    [written, failure] = [0, failure ?? error];
  }
  if (failure) throw await takeBack(home, caller, results.slice(written), explain(failure));
}

/** Revokes what was not printed, and gives the error that says so. */
async function takeBack(
  { store }: CredentialHome,
  caller: Caller,
  lost: Result[],
  cause: PeppermillError,
): Promise<PeppermillError> {
  const [from, to] = [lost[0].line, lost.at(-1)!.line];
  const lines = from === to ? `input line ${from}` : `input lines ${from} to ${to}`;
  const failed = `The output for ${lines} could not be written: ${cause.message}.`;
  const goOn =
    `The output for earlier lines was written, and later lines were not issued. Run it ` +
    `again on the input from line ${from} on (\`tail -n +${from}\`), with new mutation IDs if you gave any.`;
  // A replay has no token to print, and its holder may have the one from the first run.
  const ids = lost.filter(({ shown }) => shown.token).map(({ shown }) => shown.credentialId);
  const mutation = {
    caller: { ...caller, mutation: undefined },
    operation: "credential.revoke_unprinted",
    request: { credentialIds: ids },
    pure: true,
  };
  const code = cause.code === "storage_full" ? cause.code : "io_error";
  try {
    await end(store, mutation, async (tx, now) => (
      { result: {}, events: await revoke(tx, await tx.credentials.get(ids), now) }
    ));
    const revoked = `The credentials that this run issued for them are revoked: ${ids.length}.`;
    return new PeppermillError(code, `${failed} ${revoked}`, goOn);
  } catch (error) {
    return new PeppermillError(
      code,
      `${failed} Revoking their credentials failed too: ${explain(error).message}\n` +
        `These are still live: ${ids.join(" ")}`,
      `Run \`peppermill credential revoke ID\` for each. ${goOn}`,
    );
  }
}
