/** The operations that change credentials. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { count, Id } from "../../platform/fields.ts";
import type { CredentialHome } from "../credentials/credential.ts";
import { Expires, Subject } from "../credentials/fields.ts";
import { issueCredentials, rotateCredential } from "../credentials/issue.ts";
import { type RevocationHome, revokeAll, revokeCredential } from "../rollover/revoke.ts";
import type { RolloverTx } from "../rollover/rollover.ts";
import { NEW_CREDENTIAL } from "./new_credential.ts";
import { change } from "./operation.ts";
import { optional, required, toggle } from "./parameter.ts";

const credentialId = required(Id, "ID", "The credential");
const expectVersion = optional(count(1, 1e9), "N", "Go ahead only if this is the latest version");
const keepSuccessor = toggle("Leave the new credential of an open rollover as it is");

export const issue = change({
  brief: "Issue a credential, and show its token once",
  input: NEW_CREDENTIAL,
  run: async (home: CredentialHome, request, caller) =>
    (await issueCredentials(home, [{ caller, request }]))[0],
});

export const rotate = change({
  brief: "Give a credential a new token; the old one stops at once",
  input: {
    credentialId,
    expires: optional(Expires, "WHEN", "A new expiry (default: unchanged)"),
    expectVersion,
  },
  run: (home: CredentialHome<RolloverTx>, input, caller) => rotateCredential(home, caller, input),
});

export const revokeOne = change({
  brief: "Revoke a credential for good",
  input: { credentialId, keepSuccessor, expectVersion },
  run: (home: RevocationHome, input, caller) => revokeCredential(home, caller, input),
});

export const revokeMany = change({
  brief: "Revoke all credentials of a subject, or on a pepper, for good",
  input: {
    subject: optional(Subject, "TYPE:ID", "All credentials of this subject"),
    key: optional(Id, "KEY", "All credentials on this pepper"),
    keepSuccessor,
  },
  run(home: RevocationHome, input, caller) {
    const refuse = (message: string) => new PeppermillError("invalid_input", message);
    if (!input.subject && !input.key) throw refuse("Name the subject, or the pepper.");
    if (input.keepSuccessor && !input.key) {
      throw refuse("A successor has the same subject, so revoking by subject cannot keep it.");
    }
    return revokeAll(home, caller, input);
  },
});
