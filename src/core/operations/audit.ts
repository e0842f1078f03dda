import { count, Id, Instant, matching } from "../../platform/fields.ts";
import { formatInstant } from "../../platform/time.ts";
import { Subject } from "../credentials/fields.ts";
import type { AuditLog } from "../ledger/audit.ts";
import type { Store } from "../ledger/mutation.ts";
import { listing } from "./listing.ts";
import { optional, toggle } from "./parameter.ts";

const Action = matching(/^[a-z_.]{1,64}$/, "must be an action such as credential.revoke");

export const listEvents = listing({
  brief: "List audit events, oldest first",
  name: "events",
  cursor: count(1, Number.MAX_SAFE_INTEGER),
  filter: {
    action: optional(Action, "ACTION", "Only this action, such as credential.revoke"),
    subject: optional(Subject, "TYPE:ID", "Only about this subject"),
    credential: optional(Id, "ID", "Only about this credential"),
    key: optional(Id, "KEY", "Only about this pepper"),
    since: optional(Instant, "TIME", "Only from this time on"),
    until: optional(Instant, "TIME", "Only before this time"),
    reverse: toggle("Newest first"),
  },
  async select({ store }: { store: Store<AuditLog> }, filter) {
    // A cursor must not pass an event that a slower writer has yet to commit.
    const through = await store.lastFinalEvent?.();
    return {
      async fetch(after, limit) {
        const found = await store.read((tx) =>
          tx.events.list({ ...filter, through, after, limit })
        );
        return found.map((event) => ({ ...event, at: formatInstant(event.at) }));
      },
      cursor: (event) => event.seq,
    };
  },
});
