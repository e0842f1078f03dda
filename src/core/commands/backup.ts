/** The commands that only an edge home has: `backup`, `restore` and `export`. @module */
import { readPieces, writeAll } from "../../platform/files.ts";
import {
  backUp,
  cancelExport,
  type EdgeHome,
  exportHome,
  restoreBackup,
  type Sink,
} from "../operations/backup.ts";
import { toggle } from "../operations/parameter.ts";
import { restoreInPlace } from "../operations/restore.ts";
import { type Command, command, misuse, mutation } from "./command.ts";
import type { Routes } from "./program.ts";
import { printRestored } from "./restore.ts";
import { syncStdout } from "./terminal.ts";

export function backupCommands(home: EdgeHome): Routes {
  return {
    backup: () => backupCommand(home),
    restore: () => restoreCommand(home),
    export: () => exportCommand(home),
  };
}

/** Standard output, which must not be a terminal. */
function stdoutSink(otherwise: string): Sink {
  if (Deno.stdout.isTerminal()) throw misuse(otherwise);
  return { write: (bytes) => writeAll(Deno.stdout, bytes), sync: syncStdout };
}

function backupCommand(home: EdgeHome): Command {
  return command({
    brief: backUp.brief,
    details: "The copy is checked first, and holds no pepper and no token. The gate can keep\n" +
      "running. Write it to a new file, so that a failure cannot cost the last good one.",
    examples: ["peppermill backup > backup.new && mv backup.new peppermill.backup"],
    options: {},
    run() {
      const sink = stdoutSink("The backup is binary. Redirect it to a file.");
      return backUp.run({ ...home, sink }, {});
    },
  });
}

function restoreCommand(home: EdgeHome): Command {
  return mutation({
    brief: restoreBackup.brief,
    details: "It never overwrites a database. What was revoked, rotated or disabled after the\n" +
      "backup stays so, by the journal of endings in the backup folder.",
    examples: ["peppermill restore < peppermill.backup", "peppermill restore --in-place"],
    options: {
      ...restoreBackup.input,
      inPlace: toggle("Read no backup: the database there is an older copy"),
    },
    async run({ inPlace, ...input }, caller, out) {
      if (inPlace) return printRestored(await restoreInPlace.run(home, input, caller), out);
      if (Deno.stdin.isTerminal()) throw misuse("Give the backup on standard input.");
      const pieces = readPieces(Deno.stdin);
      printRestored(await restoreBackup.run({ ...home, pieces }, input, caller), out);
    },
  });
}

function exportCommand(home: EdgeHome): Command {
  return mutation({
    brief: exportHome.brief,
    details: "From the export's last line on, the home's gate answers 503 and its changes are\n" +
      "refused. If the import fails, run both again, or take the home back with --cancel.",
    examples: ["peppermill export | peppermill-setup import", "peppermill export --cancel"],
    options: { cancel: toggle("Write nothing, and let the home answer again") },
    async run({ cancel }, caller, out) {
      if (cancel) return out.record(await cancelExport.run(home, {}, caller));
      const sink = stdoutSink("Pipe the export into `peppermill-setup import`.");
      await exportHome.run({ ...home, sink }, {}, caller);
      out.note(
        "This home is shut. If the import fails, `peppermill export --cancel` opens it again.",
      );
    },
  });
}
