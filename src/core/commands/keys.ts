import { MOST_REFERENCES } from "../keys/references.ts";
import type { AdminHome } from "../operations/home.ts";
import { bindPepper } from "../operations/imports.ts";
import {
  activatePepper,
  countReferences,
  init,
  listPeppers,
  restorePepper,
  restorePeppers,
  rotatePepper,
  stagePepper,
} from "../operations/keys.ts";
import { omissible } from "../operations/parameter.ts";
import { argument, type Command, commandFor, group, mutation } from "./command.ts";

export function initCommand(home: AdminHome): Command {
  return commandFor(init, home, {
    details: "Running it again changes nothing, or finishes a run that was interrupted.",
    examples: [`${home.program} init`],
  });
}

export function keyCommands(home: AdminHome): Command {
  const key = `${home.program} key`;
  return group("Rotate, list and restore peppers", {
    rotate: commandFor(rotatePepper, home, {
      details: "Existing tokens keep working under their own peppers.\n" +
        "If it is interrupted, run it again.",
      examples: [`${key} rotate`, `${key} rotate --expect-generation 1`],
    }),
    stage: commandFor(stagePepper, home, { examples: [`${key} stage`] }),
    activate: commandFor(activatePepper, home, {
      positional: "keyId",
      examples: [`${key} activate`],
    }),
    list: commandFor(listPeppers, home, {
      examples: [`${key} list`],
      print: (listed, out) =>
        out.table(listed, listed.keys, [
          "keyId",
          "state",
          "generation",
          "keyring",
          "backup",
          "createdAt",
        ]),
    }),
    references: commandFor(countReferences, home, {
      positional: "keyId",
      details: `Each count stops at ${MOST_REFERENCES}.`,
      examples: [`${key} references KEY`],
    }),
    restore: mutation({
      brief: restorePepper.brief,
      details: "Only a file that matches the catalog is copied, and none is ever replaced.",
      examples: [`${key} restore`, `${key} restore KEY`],
      options: {
        keyId: argument({
          ...omissible(restorePepper.input.keyId),
          brief: "Default: every pepper",
        }),
      },
      async run({ keyId }, caller, out) {
        if (keyId) return out.record(await restorePepper.run(home, { keyId }, caller));
        const page = await restorePeppers.run(home, {}, caller);
        out.page("keys", page, ["keyId", "status", "restoredTo"]);
      },
    }),
    bind: commandFor(bindPepper, home, {
      positional: "keyId",
      details:
        "For a QingLong database that records no digest of the pepper. If it records one,\n" +
        "run `import qinglong` with `--keyring` instead.",
      examples: [`${key} bind legacy-v1 --file import/owner.pepper < token`],
    }),
  });
}
