/** A cluster's `restore`, and the report that the edge's shares with it. @module */
import { advice } from "../../platform/advice.ts";
import { describePeriods } from "../endings/gaps.ts";
import type { Restored } from "../endings/restore.ts";
import type { Done } from "../ledger/mutation.ts";
import type { AdminHome } from "../operations/home.ts";
import { restoreInPlace } from "../operations/restore.ts";
import { type Command, commandFor } from "./command.ts";
import type { Output } from "./terminal.ts";

export function clusterRestoreCommand(home: AdminHome): Command {
  return commandFor(restoreInPlace, home, {
    details:
      "Run it after pg_restore, point-in-time recovery or an asynchronous failover. What was\n" +
      "revoked, rotated or disabled since stays so, by the journal of endings in the backup folder.",
    examples: ["peppermill-admin restore"],
    print: printRestored,
  });
}

export function printRestored(restored: Done<Restored>, out: Output): void {
  const { status, mutationId, asOf, replayed, needNewToken } = restored;
  out.record(
    out.json ? restored : { status, mutationId, asOf, replayed },
    advice(consequences(restored)),
  );
  if (out.json || needNewToken.length === 0) return;
  out.text("");
  out.table({}, needNewToken, ["subject", "credentialId", "fix"]);
}

function consequences(restored: Restored): string {
  const { asOf, needNewToken, unknownPeriods, moved, missingKeys, unknownKeys } = restored;
  return [
    `The database is back at ${asOf}, and tokens issued since then no longer work.`,
    unknownPeriods.length > 0 &&
    `Whatever was ended ${describePeriods(unknownPeriods)} works again: end it anew.`,
    restored.unconfirmedAfter &&
    `The journal ends at ${restored.unconfirmedAfter}, and its note was lost with the keyring. If ` +
      "a command after that warned that it could not write the journal, repeat that command.",
    restored.hadNoJournal &&
    "This home had no journal of endings, so tokens revoked since then work again: revoke them anew.",
    needNewToken.length > 0 && `Holders who need a new token: ${needNewToken.length}.`,
    moved && "The home was exported to a cluster, and stays shut: see `peppermill status`.",
    missingKeys.length > 0 &&
    `The keyring lacks ${missingKeys.join(", ")}: run \`peppermill key restore\`.`,
    unknownKeys.length > 0 &&
    `Peppers made since then (${unknownKeys.join(", ")}) are not used. A newer backup would ` +
      "need them: only if there is none, run `peppermill key rotate` and `peppermill-gc discard`.",
  ].filter(Boolean).join("\n");
}
