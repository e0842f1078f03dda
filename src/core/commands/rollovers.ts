import { PeppermillError } from "../../platform/errors.ts";
import type { AdminHome } from "../operations/home.ts";
import { omissible, toggle } from "../operations/parameter.ts";
import {
  abortRollover,
  acknowledgeRollover,
  completeDueRollovers,
  completeRollover,
  drain,
  listRollovers,
  resumeRollovers,
  showRollover,
  start,
} from "../operations/rollovers.ts";
import { deliveryDigest } from "../rollover/rollover.ts";
import type { Started } from "../rollover/start.ts";
import type { RolloverView } from "../rollover/view.ts";
import { argument, type Command, commandFor, group, misuse, mutation } from "./command.ts";
import { listCommand } from "./listing.ts";
import { type Output, readToken } from "./terminal.ts";

export function rolloverCommands(home: AdminHome): Command {
  const rollover = `${home.program} rollover`;
  return group("Replace credentials without locking their holders out", {
    start: startCommand(home),
    ack: mutation({
      brief: acknowledgeRollover.brief,
      details: "The proof is the new token on stdin, or its delivery digest.",
      examples: [`${rollover} ack ID < new-token`, `${rollover} ack ID --digest DIGEST`],
      options: {
        rolloverId: argument(acknowledgeRollover.input.rolloverId),
        digest: omissible(acknowledgeRollover.input.digest),
      },
      async run({ rolloverId, digest = deliveryDigest(readToken()) }, caller, out) {
        const done = await acknowledgeRollover.run(home, { rolloverId, digest }, caller);
        out.record(done, nextStep(home, done));
      },
    }),
    complete: mutation({
      brief: completeRollover.brief,
      examples: [`${rollover} complete ID`, `${rollover} complete --due`],
      options: {
        rolloverId: argument(omissible(completeRollover.input.rolloverId)),
        due: toggle("A page of those whose overlap has ended"),
        ...completeDueRollovers.input,
      },
      async run({ rolloverId, due, limit }, caller, out) {
        if (!rolloverId === !due) throw misuse("Give either a rollover's ID, or --due.");
        if (rolloverId) return out.record(await completeRollover.run(home, { rolloverId }, caller));
        const page = await completeDueRollovers.run(home, { limit }, caller);
        out.page("rollovers", page, ["rolloverId", "subject", "state", "predecessorId"]);
      },
    }),
    abort: commandFor(abortRollover, home, {
      positional: "rolloverId",
      details: "If the old one does not work, it is refused until the new one has been revoked.",
      examples: [`${rollover} abort ID`],
    }),
    resume: commandFor(resumeRollovers, home, {
      details:
        "It publishes committed tokens, deletes plaintext that is no longer needed, and aborts\n" +
        "a rollover whose token was lost before it was published, if the old one works.",
      examples: [`${rollover} resume`],
      print: (page, out) => out.page("rollovers", page, ["rolloverId", "action"]),
    }),
    list: listCommand(listRollovers, home, {
      examples: [`${rollover} list`, `${rollover} list --state completed`],
      columns: ["rolloverId", "state", "subject", "credentialId", "predecessorId", "dueAt", "path"],
    }),
    show: commandFor(showRollover, home, {
      positional: "rolloverId",
      examples: [`${rollover} show ID`],
      print: (shown, out) => out.record(shown, nextStep(home, shown)),
    }),
  });
}

function startCommand(home: AdminHome): Command {
  const line = `${home.program} rollover start`;
  return mutation({
    brief: start.brief,
    details: "The old token works until the new one is acknowledged and the rollover completed.\n" +
      "A token that was delivered to a Worker is replaced by `peppermill-deliver rotate`.",
    examples: [`${line} ID`, `${line} --key KEY --overlap 1d`],
    options: {
      credentialId: argument(omissible(start.input.credentialId)),
      ...drain.input,
      key: omissible(drain.input.key),
    },
    async run({ credentialId, key, limit, ...terms }, caller, out) {
      if (credentialId && !key) {
        return printStarted(home, out, await start.run(home, { credentialId, ...terms }, caller));
      }
      if (credentialId || !key) throw misuse("Give either a credential's ID, or --key.");
      const { hint, ...page } = await drain.run(home, { key, limit, ...terms }, caller);
      out.page("rollovers", page, ["rolloverId", "subject", "predecessorId", "path"], { hint });
      if (hint) out.note(hint);
      if (page.done.length > 0) return;
      out.note(
        "Credentials of disabled subjects are not replaced. See what is left with " +
          `\`${home.program} credential list --key ${key}\`.`,
      );
    },
  });
}

export function printStarted(home: AdminHome, out: Output, started: Started): void {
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
