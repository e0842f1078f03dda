/** `restore`: from a backup on the edge, and in place on either store. @module */
import { advice } from "../../platform/advice.ts";
import { readPieces } from "../../platform/files.ts";
import { describePeriods } from "../endings/gaps.ts";
import { restore, type Restored, type RestoreRequest } from "../endings/restore.ts";
import type { Caller, Done } from "../ledger/mutation.ts";
import { type Command, misuse, mutation, toggle } from "./command.ts";
import type { AdminHome } from "./home.ts";
import type { Output } from "./terminal.ts";

export type RestoreBackup = (
  pieces: Iterable<Uint8Array>,
  caller: Caller,
  request: RestoreRequest,
) => Promise<Done<Restored>>;

const options = {
  withoutKeys: toggle("Restore even if none of its keys can be found"),
  acceptGap: toggle("Go on although the journal of endings is missing or has a gap"),
};

export function edgeRestoreCommand(home: AdminHome, restoreBackup: RestoreBackup): Command {
  return mutation({
    brief: "Put the backup on stdin in the place of a lost database",
    details: "It never overwrites a database. What was revoked, rotated or disabled after the\n" +
      "backup stays so, by the journal of endings in the backup folder.",
    examples: ["peppermill restore < peppermill.backup", "peppermill restore --in-place"],
    options: { ...options, inPlace: toggle("Read no backup: the database there is an older copy") },
    async run({ withoutKeys, acceptGap, inPlace }, caller, out) {
      const request = { withoutKeys, acceptGap };
      if (inPlace) return report(home, out, await restoreInPlace(home, caller, request));
      if (Deno.stdin.isTerminal()) throw misuse("Give the backup on standard input.");
      await report(home, out, await restoreBackup(readPieces(Deno.stdin), caller, request));
    },
  });
}

export function clusterRestoreCommand(home: AdminHome): Command {
  return mutation({
    brief: "Let a database answer again, after it was restored or has lost commits",
    details:
      "Run it after pg_restore, point-in-time recovery or an asynchronous failover. What was\n" +
      "revoked, rotated or disabled since stays so, by the journal of endings in the backup folder.",
    examples: ["peppermill-admin restore"],
    options,
    async run({ withoutKeys, acceptGap }, caller, out) {
      await report(home, out, await restoreInPlace(home, caller, { withoutKeys, acceptGap }));
    },
  });
}

function restoreInPlace(
  home: AdminHome,
  caller: Caller,
  request: RestoreRequest,
): Promise<Done<Restored>> {
  return restore({ ...home, store: home.inAnyState }, caller, request);
}

async function report(home: AdminHome, out: Output, restored: Done<Restored>): Promise<void> {
  await home.store.catchUp({ anew: true });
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
    `Keys made since then (${unknownKeys.join(", ")}) are not used. A newer backup would ` +
      "need them: only if there is none, run `peppermill key rotate` and `peppermill-gc discard`.",
  ].filter(Boolean).join("\n");
}
