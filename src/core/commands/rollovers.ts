import { PeppermillError } from "../../platform/errors.ts";
import { Digest, Duration, Id, oneOf } from "../../platform/fields.ts";
import { Expires } from "../credentials/fields.ts";
import { drainKey, workersAdvice } from "../rollover/drain.ts";
import { abort, acknowledge, complete, completeDue } from "../rollover/finish.ts";
import {
  deliveryDigest,
  OPEN_STATES,
  requireRollover,
  ROLLOVER_STATES,
} from "../rollover/rollover.ts";
import { resume } from "../rollover/settle.ts";
import { type Started, startRollover } from "../rollover/start.ts";
import { describe, type RolloverView } from "../rollover/view.ts";
import {
  argument,
  type Command,
  command,
  group,
  limitOption,
  misuse,
  mutation,
  optional,
  required,
  toggle,
  withDefault,
} from "./command.ts";
import type { AdminHome } from "./home.ts";
import { pageOptions, printList } from "./listing.ts";
import { type Output, readToken } from "./terminal.ts";

const rolloverId = argument(required(Id, "ID", "The rollover"));

export function rolloverCommands(home: AdminHome): Command {
  const rollover = `${home.program} rollover`;
  return group("Replace credentials without locking their holders out", {
    start: mutation({
      brief: "Put a replacement for a credential in the outbox",
      details:
        "The old token works until the new one is acknowledged and the rollover completed.\n" +
        "A token that was delivered to a Worker is replaced by `peppermill-deliver rotate`.",
      examples: [`${rollover} start ID`, `${rollover} start --key KEY --overlap 1d`],
      options: {
        credentialId: argument(optional(Id, "CREDENTIAL", "The credential to replace")),
        key: optional(Id, "KEY", "Replace a page of the credentials on this retired key"),
        limit: limitOption(100),
        expires: optional(Expires, "WHEN", "A new expiry (default: that of the old credential)"),
        overlap: optional(
          Duration,
          "D",
          "Due for `complete --due` this long after it is acknowledged",
        ),
      },
      async run({ credentialId, key, limit, expires, overlap }, caller, out) {
        if (!credentialId === !key) throw misuse("Give either a credential's ID, or --key.");
        if (credentialId) {
          return printDelivery(
            home,
            out,
            await startRollover(home, caller, { credentialId, expires, overlap }),
          );
        }
        const page = await drainKey(home, caller, { keyId: key!, limit, expires, overlap });
        const deliver = !page.more && await home.store.read((tx) => workersAdvice(tx, key!));
        const hint = deliver ? `Workers' credentials are left. Run \`${deliver}\`.` : undefined;
        out.page("rollovers", page, ["rolloverId", "subject", "predecessorId", "path"], { hint });
        if (hint) out.note(hint);
        if (page.done.length > 0) return;
        out.note(
          "Credentials of disabled subjects are not replaced. See what is left with " +
            `\`${home.program} credential list --key ${key}\`.`,
        );
      },
    }),
    ack: mutation({
      brief: "Confirm that the new token has arrived, and delete its file",
      details: "The proof is the new token on stdin, or its delivery digest.",
      examples: [`${rollover} ack ID < new-token`, `${rollover} ack ID --digest DIGEST`],
      options: { rolloverId, digest: optional(Digest, "DIGEST", "The delivery digest") },
      async run({ rolloverId, digest }, caller, out) {
        const done = await acknowledge(
          home,
          caller,
          rolloverId,
          digest ?? deliveryDigest(readToken()),
        );
        out.record(done, nextStep(home, done));
      },
    }),
    complete: mutation({
      brief: "Revoke the old credential of an acknowledged rollover",
      examples: [`${rollover} complete ID`, `${rollover} complete --due`],
      options: {
        rolloverId: argument(optional(Id, "ID", "The rollover")),
        due: toggle("A page of those whose overlap has ended"),
        limit: limitOption(100),
      },
      async run({ rolloverId, due, limit }, caller, out) {
        if (!rolloverId === !due) throw misuse("Give either a rollover's ID, or --due.");
        if (rolloverId) return out.record(await complete(home, caller, rolloverId));
        const page = await completeDue(home, caller, limit);
        out.page("rollovers", page, ["rolloverId", "subject", "state", "predecessorId"]);
      },
    }),
    abort: mutation({
      brief: "Revoke the new credential, and keep the old one",
      details: "If the old one does not work, it is refused until the new one has been revoked.",
      examples: [`${rollover} abort ID`],
      options: { rolloverId },
      run: async ({ rolloverId }, caller, out) => out.record(await abort(home, caller, rolloverId)),
    }),
    resume: mutation({
      brief: "Finish what a crash left half done",
      details:
        "It publishes committed tokens, deletes plaintext that is no longer needed, and aborts\n" +
        "a rollover whose token was lost before it was published, if the old one works.",
      examples: [`${rollover} resume`],
      options: { limit: limitOption(100) },
      async run({ limit }, caller, out) {
        out.page("rollovers", await resume(home, caller, limit), ["rolloverId", "action"]);
      },
    }),
    list: command({
      brief: "List rollovers and first deliveries",
      examples: [`${rollover} list`, `${rollover} list --state completed`],
      options: {
        state: withDefault(
          oneOf(["open", ...ROLLOVER_STATES]),
          "STATE",
          `open, ${ROLLOVER_STATES.join(", ")}`,
          "open",
        ),
        ...pageOptions(Id),
      },
      run({ state, ...page }, out) {
        const states = state === "open" ? OPEN_STATES : [state];
        return printList(out, page, {
          name: "rollovers",
          columns: [
            "rolloverId",
            "state",
            "subject",
            "credentialId",
            "predecessorId",
            "dueAt",
            "path",
          ],
          fetch: async (after, limit) =>
            (await home.store.read((tx) => tx.rollovers.list({ states, after, limit })))
              .map((rollover) => describe(rollover, home.destination)),
          cursor: (row) => row.rolloverId,
        });
      },
    }),
    show: command({
      brief: "Show a rollover, and its next step",
      examples: [`${rollover} show ID`],
      options: { rolloverId },
      async run({ rolloverId }, out) {
        const shown = describe(
          await home.store.read((tx) => requireRollover(tx, rolloverId)),
          home.destination,
        );
        out.record(shown, nextStep(home, shown));
      },
    }),
  });
}

export function printDelivery(home: AdminHome, out: Output, started: Started): void {
  if (started.state !== "aborted") return out.record(started, nextStep(home, started));
  throw new PeppermillError(
    "wrong_state",
    `Rollover ${started.rolloverId} was aborted, so its token is not valid.`,
    "Run the command again, with a new mutation ID.",
  );
}

function nextStep(
  { program, destination: outbox }: AdminHome,
  { rolloverId, state, path, courier }: RolloverView,
): string | undefined {
  if (courier !== outbox.name) return "It is a Worker's delivery: see `peppermill-deliver status`.";
  switch (state) {
    case "committed":
      return `Run \`${program} rollover resume\` to publish the token.`;
    case "published":
      return `Give ${path} to its holder, then run \`${program} rollover ack ${rolloverId} < TOKEN\`.`;
    case "acknowledged":
      return `Run \`${program} rollover complete ${rolloverId}\` to revoke the old credential.`;
  }
}
