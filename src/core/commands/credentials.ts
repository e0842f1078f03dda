import type { Shown } from "../credentials/issue.ts";
import { listCredentials, showCredential } from "../operations/credential_queries.ts";
import { issue, revokeMany, revokeOne, rotate } from "../operations/credentials.ts";
import type { AdminHome } from "../operations/home.ts";
import { omissible, toggle } from "../operations/parameter.ts";
import { issueToOutbox } from "../operations/rollovers.ts";
import { inspectToken, verifyToken } from "../operations/tokens.ts";
import type { Revoked } from "../rollover/revoke.ts";
import { issueBatch } from "./batch.ts";
import { argument, type Command, commandFor, group, misuse, mutation } from "./command.ts";
import { listCommand } from "./listing.ts";
import { printStarted } from "./rollovers.ts";
import type { Output } from "./terminal.ts";

export function credentialCommands(home: AdminHome): Command {
  const credential = `${home.program} credential`;
  return group("Issue, verify, list, rotate and revoke credentials", {
    issue: issueCommand(home),
    verify: commandFor(verifyToken, home, {
      examples: [`${credential} verify --scope read < token`],
    }),
    inspect: commandFor(inspectToken, home, { examples: [`${credential} inspect < token`] }),
    list: listCommand(listCredentials, home, {
      examples: [
        `${credential} list --subject user:alice`,
        `${credential} list --unused-for 90d`,
        `${credential} list --all --json > credentials.jsonl`,
      ],
      columns: [
        "credentialId",
        "subject",
        "state",
        "name",
        "scopes",
        "keyId",
        "expiresAt",
        "lastUsedAt",
      ],
    }),
    show: commandFor(showCredential, home, {
      positional: "credentialId",
      examples: [`${credential} show ID`],
      print(shown, out) {
        if (!out.json) {
          out.record({ ...shown, versions: undefined });
          out.text("");
        }
        out.table(shown, shown.versions, ["version", "state", "keyId", "createdAt"]);
      },
    }),
    rotate: commandFor(rotate, home, {
      positional: "credentialId",
      details:
        "To keep the old token working until the new one has arrived, use `rollover start`.\n" +
        "A token that was delivered to a Worker is replaced by `peppermill-deliver rotate`.",
      examples: [`${credential} rotate ID`, `${credential} rotate ID --expires 365d`],
      print: (rotated, out) => printToken(home, out, rotated),
    }),
    revoke: revokeCommand(home),
  });
}

function issueCommand(home: AdminHome): Command {
  const line = `${home.program} credential issue`;
  return mutation({
    brief: issue.brief,
    details:
      "With --batch, each line of stdin is a JSON object with subject and, if wanted, scopes,\n" +
      "name, rate, notBefore, expires and mutation. Each result is a line of stdout.",
    examples: [
      `${line} --subject user:alice --scope read --scope write`,
      `${line} --subject agent:crawler --expires 90d --rate 100/m`,
      `${line} --subject user:owner --expires never --outbox`,
      `${line} --batch --mutation spring-intake < subjects.jsonl > tokens.jsonl`,
    ],
    options: {
      ...issue.input,
      subject: omissible(issue.input.subject),
      outbox: toggle("Put the token in a private file, and print none"),
      batch: toggle("Issue one for each line of stdin"),
    },
    async run({ subject, outbox, batch, ...grant }, caller, out) {
      if (batch) {
        if (![subject, outbox, ...Object.values(grant).flat()].some(Boolean)) {
          return issueBatch(home, caller, out);
        }
        throw misuse(
          "With --batch, each line gives its own fields, and --outbox is not available.",
        );
      }
      if (!subject) throw misuse("Give --subject, such as --subject user:alice.");
      const input = { subject, ...grant };
      if (outbox) printStarted(home, out, await issueToOutbox.run(home, input, caller));
      else printToken(home, out, await issue.run(home, input, caller));
    },
  });
}

function printToken({ program }: AdminHome, out: Output, shown: Shown): void {
  const again = `${program} credential rotate ${shown.credentialId}`;
  out.record(
    shown,
    shown.status === "existing" &&
      `The token is shown only once. If it was lost, run \`${again}\`.`,
  );
}

function revokeCommand(home: AdminHome): Command {
  const line = `${home.program} credential revoke`;
  return mutation({
    brief: "Revoke a credential, or all of a subject or on a pepper, for good",
    details: "The new credential of an open rollover is revoked with the old one. One that has\n" +
      "already taken its place is named, and is not revoked.",
    examples: [`${line} ID`, `${line} --subject user:alice`, `${line} --key KEY`],
    options: {
      ...revokeMany.input,
      ...revokeOne.input,
      credentialId: argument(omissible(revokeOne.input.credentialId)),
    },
    async run({ credentialId, subject, key, keepSuccessor, expectVersion }, caller, out) {
      if (!credentialId === !(subject ?? key) || (expectVersion && !credentialId)) {
        throw misuse("Give either a credential's ID, or --subject or --key.");
      }
      if (credentialId) {
        const input = { credentialId, expectVersion, keepSuccessor };
        const revoked = await revokeOne.run(home, input, caller);
        return out.record(revoked, afterRevocation(home, revoked));
      }
      const revoked = await revokeMany.run(home, { subject, key, keepSuccessor }, caller);
      out.record(
        revoked,
        // The replay of a revocation that format 1 recorded has no such list.
        revoked.liveSuccessors?.length > 0 &&
          "The live successors have replaced credentials on this pepper, and are not revoked.",
      );
    },
  });
}

function afterRevocation({ program }: AdminHome, revoked: Revoked): string | null {
  const { openRolloverId: open, revokedSuccessorId, liveSuccessorId: live } = revoked;
  if (live) {
    return `Credential ${live} has taken its place, and is not revoked. To stop that one too, ` +
      `run \`${program} credential revoke ${live}\`.`;
  }
  if (open && revokedSuccessorId) return `\`peppermill-deliver recover\` closes delivery ${open}.`;
  return open && `Rollover ${open} is still open. See \`${program} rollover show ${open}\`.`;
}
