/** The operations that bring a token to its holder through the outbox. @module */
import { Digest, Duration, Id, oneOf } from "../../platform/fields.ts";
import { Expires } from "../credentials/fields.ts";
import { drainKey, workersAdvice } from "../rollover/drain.ts";
import { abort, acknowledge, complete, completeDue } from "../rollover/finish.ts";
import { resume } from "../rollover/resume.ts";
import {
  OPEN_STATES,
  requireRollover,
  ROLLOVER_STATES,
  type RolloverHome,
} from "../rollover/rollover.ts";
import { issueThroughOutbox, startRollover } from "../rollover/start.ts";
import { describe } from "../rollover/view.ts";
import { listing } from "./listing.ts";
import { NEW_CREDENTIAL } from "./new_credential.ts";
import { change, operation } from "./operation.ts";
import { optional, pageLimit, required, withDefault } from "./parameter.ts";

const rolloverId = required(Id, "ID", "The rollover");
const limit = pageLimit(100);
const terms = {
  expires: optional(Expires, "WHEN", "A new expiry (default: that of the old credential)"),
  overlap: optional(Duration, "D", "Due for `complete --due` this long after it is acknowledged"),
};

export const issueToOutbox = change({
  brief: "Issue a credential, and put its token in the outbox",
  input: NEW_CREDENTIAL,
  run: (home: RolloverHome, input, caller) => issueThroughOutbox(home, caller, input),
});

export const start = change({
  brief: "Put a replacement for a credential in the outbox",
  input: { credentialId: required(Id, "CREDENTIAL", "The credential to replace"), ...terms },
  run: (home: RolloverHome, input, caller) => startRollover(home, caller, input),
});

export const drain = change({
  brief: "Start a page of rollovers for the credentials on a retired pepper",
  input: {
    key: required(Id, "KEY", "Replace a page of the credentials on this retired pepper"),
    limit,
    ...terms,
  },
  async run(home: RolloverHome, { key: keyId, ...rest }, caller) {
    const page = await drainKey(home, caller, { keyId, ...rest });
    const line = !page.more && await home.store.read((tx) => workersAdvice(tx, keyId));
    return { ...page, hint: line ? `Workers' credentials are left. Run \`${line}\`.` : undefined };
  },
});

export const acknowledgeRollover = change({
  brief: "Confirm that the new token has arrived, and delete its file",
  input: { rolloverId, digest: required(Digest, "DIGEST", "The delivery digest") },
  run: (home: RolloverHome, { rolloverId, digest }, caller) =>
    acknowledge(home, caller, rolloverId, digest),
});

export const completeRollover = change({
  brief: "Revoke the old credential of an acknowledged rollover",
  input: { rolloverId },
  run: (home: RolloverHome, { rolloverId }, caller) => complete(home, caller, rolloverId),
});

export const completeDueRollovers = change({
  brief: "Complete a page of the rollovers whose overlap has ended",
  input: { limit },
  run: (home: RolloverHome, { limit }, caller) => completeDue(home, caller, limit),
});

export const abortRollover = change({
  brief: "Revoke the new credential, and keep the old one",
  input: { rolloverId },
  run: (home: RolloverHome, { rolloverId }, caller) => abort(home, caller, rolloverId),
});

export const resumeRollovers = change({
  brief: "Finish what a crash left half done",
  input: { limit },
  run: (home: RolloverHome, { limit }, caller) => resume(home, caller, limit),
});

const STATES = ["open", ...ROLLOVER_STATES] as const;

export const listRollovers = listing({
  brief: "List rollovers, and first credentials that went through the outbox",
  name: "rollovers",
  cursor: Id,
  filter: { state: withDefault(oneOf(STATES), "STATE", STATES.join(", "), "open") },
  select: ({ store, destination }: RolloverHome, { state }) => ({
    async fetch(after, limit) {
      const states = state === "open" ? OPEN_STATES : [state];
      const found = await store.read((tx) => tx.rollovers.list({ states, after, limit }));
      return found.map((rollover) => describe(rollover, destination));
    },
    cursor: (row) => row.rolloverId,
  }),
});

export const showRollover = operation({
  brief: "Show a rollover, and its next step",
  input: { rolloverId },
  run: async ({ store, destination }: RolloverHome, { rolloverId }) =>
    describe(await store.read((tx) => requireRollover(tx, rolloverId)), destination),
});
