import {
  type CollectorHome,
  compactRollovers,
  destroyPepper,
  discardPepper,
  listBlockers,
} from "../operations/gc.ts";
import { toggle } from "../operations/parameter.ts";
import { type Command, commandFor, mutation, withArgument } from "./command.ts";
import type { Tree } from "./program.ts";

export function gcCommands(program: string, home: CollectorHome): Tree {
  const routes = {
    key: () => destroyCommand(program, home),
    discard: () =>
      commandFor(discardPepper, home, {
        positional: "keyId",
        details: "It also finishes a destruction that was interrupted, whichever command began it.",
        examples: [`${program} discard KEY`, `${program} discard KEY --lost`],
      }),
    acknowledgements: () =>
      commandFor(compactRollovers, home, {
        examples: [`${program} acknowledgements --keep 30d`],
        print: (done, out) =>
          out.record(done, done.more && "More remain. Run it again for the next page."),
      }),
  };
  return { brief: "Destroy peppers that nothing needs, and compact old acknowledgements", routes };
}

function destroyCommand(program: string, home: CollectorHome): Command {
  return mutation({
    brief: destroyPepper.brief,
    details: "This cannot be undone. If it is interrupted, run it again.",
    examples: [`${program} key KEY --dry-run`, `${program} key KEY --keep-backup 90d`],
    options: {
      dryRun: toggle("Say what blocks it and until when, and change nothing"),
      ...withArgument(destroyPepper.input, "keyId"),
    },
    async run({ dryRun, ...input }, caller, out) {
      if (!dryRun) return out.record(await destroyPepper.run(home, input, caller));
      const preview = await listBlockers.run(home, input);
      Deno.exitCode = preview.ready ? 0 : 1;
      if (preview.ready && !out.json) {
        return out.text(`Nothing blocks the destruction of pepper ${input.keyId}.`);
      }
      out.table(preview, preview.blockers, ["reason", "until", "fix"]);
    },
  });
}
