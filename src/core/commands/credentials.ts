/** The commands that change credentials. @module */
import { count, Id } from "../../platform/fields.ts";
import { Expires, Subject } from "../credentials/fields.ts";
import { issueCredentials, rotateCredential } from "../credentials/issue.ts";
import type { Done } from "../ledger/mutation.ts";
import { revokeAll, revokeCredential, type Revoked } from "../rollover/revoke.ts";
import { deliverCredential } from "../rollover/start.ts";
import { issueBatch } from "./batch.ts";
import {
  argument,
  type Command,
  group,
  misuse,
  mutation,
  optional,
  required,
  toggle,
} from "./command.ts";
import { credentialQueries } from "./credential_queries.ts";
import { grantOptions } from "./grant.ts";
import type { AdminHome } from "./home.ts";
import { printDelivery } from "./rollovers.ts";

const expectVersion = optional(count(1, 1e9), "N", "Go ahead only if this is the latest version");

export function credentialCommands(home: AdminHome): Command {
  const credential = `${home.program} credential`;

  const shownOnce = ({ status, credentialId }: Done<{ credentialId: string }>) =>
    status === "existing" &&
    `The token is shown only once. If it was lost, run \`${credential} rotate ${credentialId}\`.`;

  return group("Issue, verify, list, rotate and revoke credentials", {
    issue: mutation({
      brief: "Issue a credential, and show its token once",
      details:
        "With --batch, each line of stdin is a JSON object with subject and, if wanted, scopes,\n" +
        "name, rate, notBefore, expires and mutation. Each result is a line of stdout.",
      examples: [
        `${credential} issue --subject user:alice --scope read --scope write`,
        `${credential} issue --subject agent:crawler --expires 90d --rate 100/m`,
        `${credential} issue --subject user:owner --expires never --outbox`,
        `${credential} issue --batch --mutation spring-intake < subjects.jsonl > tokens.jsonl`,
      ],
      options: {
        subject: optional(
          Subject,
          "TYPE:ID",
          "Whose it is: user, api_app, mcp_client, agent or worker",
        ),
        ...grantOptions,
        outbox: toggle("Deliver the token through a private file, and print none"),
        batch: toggle("Issue one for each line of stdin"),
      },
      async run(
        { subject, scope: scopes, name, notBefore, expires, rate, outbox, batch },
        caller,
        out,
      ) {
        if (batch) {
          if ([subject, scopes[0], name, notBefore, expires, rate, outbox].some(Boolean)) {
            throw misuse(
              "With --batch, each line gives its own fields, and --outbox is not available.",
            );
          }
          return issueBatch(home, caller, out);
        }
        if (!subject) throw misuse("Give --subject, such as --subject user:alice.");
        const request = { subject, scopes, name, notBefore, expires, rate };
        if (outbox) return printDelivery(home, out, await deliverCredential(home, caller, request));
        const [issued] = await issueCredentials(home, [{ caller, request }]);
        out.record(issued, shownOnce(issued));
      },
    }),
    ...credentialQueries(home),
    rotate: mutation({
      brief: "Give a credential a new token; the old one stops at once",
      details:
        "To keep the old token working until the new one has arrived, use `rollover start`.\n" +
        "A token that was delivered to a Worker is replaced by `peppermill-deliver rotate`.",
      examples: [`${credential} rotate ID`, `${credential} rotate ID --expires 365d`],
      options: {
        credentialId: argument(required(Id, "ID", "The credential")),
        expires: optional(Expires, "WHEN", "A new expiry (default: unchanged)"),
        expectVersion,
      },
      async run({ credentialId, expires, expectVersion }, caller, out) {
        const rotated = await rotateCredential(home, caller, {
          credentialId,
          expires,
          expectVersion,
        });
        out.record(rotated, shownOnce(rotated));
      },
    }),
    revoke: mutation({
      brief: "Revoke a credential, or all of a subject or on a key, for good",
      details:
        "The new credential of an open rollover is revoked with the old one. One that has\n" +
        "already taken its place is named, and is not revoked.",
      examples: [
        `${credential} revoke ID`,
        `${credential} revoke --subject user:alice`,
        `${credential} revoke --key KEY`,
      ],
      options: {
        credentialId: argument(optional(Id, "ID", "The credential")),
        subject: optional(Subject, "TYPE:ID", "All credentials of this subject"),
        key: optional(Id, "KEY", "All credentials on this key"),
        keepSuccessor: toggle("Leave the new credential of an open rollover as it is"),
        expectVersion,
      },
      async run({ credentialId, subject, key, keepSuccessor, expectVersion }, caller, out) {
        if (!credentialId === !(subject ?? key) || (expectVersion && !credentialId)) {
          throw misuse("Give either a credential's ID, or --subject or --key.");
        }
        if (credentialId) {
          const request = { credentialId, expectVersion, keepSuccessor };
          const revoked = await revokeCredential(home, caller, request);
          return out.record(revoked, afterRevocation(home, revoked));
        }
        if (keepSuccessor && !key) {
          throw misuse("A successor has the same subject, so --subject cannot keep it.");
        }
        const revoked = await revokeAll(home, caller, { subject, key, keepSuccessor });
        out.record(
          revoked,
          revoked.liveSuccessors?.length > 0 &&
            "The live successors have replaced credentials on this key, and are not revoked.",
        );
      },
    }),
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
