import { oneOf } from "../../platform/fields.ts";
import { formatInstant } from "../../platform/time.ts";
import { Subject } from "../credentials/fields.ts";
import { registerIdentity, setIdentityStatus } from "../credentials/identities.ts";
import { argument, type Command, command, group, mutation, optional, required } from "./command.ts";
import type { AdminHome } from "./home.ts";
import { pageOptions, printList } from "./listing.ts";

export function identityCommands(home: AdminHome): Command {
  const identity = `${home.program} identity`;
  const options = { subject: argument(required(Subject, "TYPE:ID", "The subject")) };
  return group("Register, disable and enable subjects", {
    list: command({
      brief: "List identities",
      examples: [`${identity} list --state disabled`],
      options: {
        state: optional(
          oneOf(["active", "disabled"]),
          "STATE",
          "Only active, or only disabled ones",
        ),
        ...pageOptions(Subject),
      },
      run: ({ state: status, ...page }, out) =>
        printList(out, page, {
          name: "identities",
          columns: ["subject", "state", "createdAt"],
          fetch: async (after, limit) =>
            (await home.store.read((tx) => tx.identities.list({ status, after, limit }))).map((
              row,
            ) => (
              { subject: row.subject, state: row.status, createdAt: formatInstant(row.createdAt) }
            )),
          cursor: (row) => row.subject,
        }),
    }),
    register: mutation({
      brief: "Register a subject; issuing a credential does this too",
      examples: [`${identity} register user:alice`],
      options,
      run: async ({ subject }, caller, out) =>
        out.record(await registerIdentity(home, caller, subject)),
    }),
    disable: mutation({
      brief: "Stop all of a subject's credentials, until it is enabled",
      examples: [`${identity} disable user:alice`],
      options,
      async run({ subject }, caller, out) {
        out.record(await setIdentityStatus(home, caller, subject, "disabled"));
      },
    }),
    enable: mutation({
      brief: "Let a disabled subject's credentials work again",
      examples: [`${identity} enable user:alice`],
      options,
      async run({ subject }, caller, out) {
        out.record(await setIdentityStatus(home, caller, subject, "active"));
      },
    }),
  });
}
