/** The operations on subjects. @module */
import { oneOf } from "../../platform/fields.ts";
import { formatInstant } from "../../platform/time.ts";
import type { CredentialHome } from "../credentials/credential.ts";
import { Subject } from "../credentials/fields.ts";
import { registerIdentity, setIdentityStatus } from "../credentials/identities.ts";
import { listing } from "./listing.ts";
import { change } from "./operation.ts";
import { optional, required } from "./parameter.ts";

const input = { subject: required(Subject, "TYPE:ID", "The subject") };

export const listIdentities = listing({
  brief: "List identities",
  name: "identities",
  cursor: Subject,
  filter: {
    state: optional(oneOf(["active", "disabled"]), "STATE", "Only active, or only disabled ones"),
  },
  select: ({ store }: CredentialHome, { state }) => ({
    async fetch(after, limit) {
      const found = await store.read((tx) => tx.identities.list({ status: state, after, limit }));
      return found.map(({ subject, status, createdAt }) => (
        { subject, state: status, createdAt: formatInstant(createdAt) }
      ));
    },
    cursor: (row) => row.subject,
  }),
});

export const register = change({
  brief: "Register a subject; issuing a credential does this too",
  input,
  run: (home: CredentialHome, { subject }, caller) => registerIdentity(home, caller, subject),
});

export const disable = change({
  brief: "Stop all of a subject's credentials, until it is enabled",
  input,
  run: (home: CredentialHome, { subject }, caller) =>
    setIdentityStatus(home, caller, subject, "disabled"),
});

export const enable = change({
  brief: "Let a disabled subject's credentials work again",
  input,
  run: (home: CredentialHome, { subject }, caller) =>
    setIdentityStatus(home, caller, subject, "active"),
});
