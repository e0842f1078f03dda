import type { AdminHome } from "../operations/home.ts";
import { finishImports, importApiKeys, importFromQingLong } from "../operations/imports.ts";
import { type Command, commandFor, group, misuse, mutation } from "./command.ts";
import { write } from "./terminal.ts";

export function importCommands(home: AdminHome): Command {
  const line = `${home.program} import`;
  return group("Bring in API keys that another system issued", {
    keys: mutation({
      brief: importApiKeys.brief,
      details:
        "The fields are subject, and key or sha256; and if wanted name, scopes, rate and expires\n" +
        "(default: never). It imports all rows or none, and is safe to repeat.",
      examples: [
        `${line} keys --dry-run < keys.csv`,
        `${line} keys --ignore created_at < keys.csv`,
      ],
      options: importApiKeys.input,
      async run(input, caller, out) {
        if (Deno.stdin.isTerminal()) throw misuse("Give the API keys on standard input.");
        const table = {
          bytes: Deno.stdin.readable,
          progress: (rows: number) => showProgress(`${rows} rows`),
        };
        const importing = importApiKeys.run({ ...home, table }, input, caller);
        out.record(await importing.finally(() => showProgress("")));
      },
    }),
    qinglong: commandFor(importFromQingLong, home, {
      details:
        "They answer unavailable until their peppers are bound: by --keyring where the database\n" +
        "records a pepper's digest, and otherwise by `key bind`.",
      examples: [`${line} qinglong --database import/ql.db --keyring import/keyring`],
      print: ({ hint, ...imported }, out) => out.record(imported, hint),
    }),
    cleanup: commandFor(finishImports, home, {
      details:
        "It deletes the hidden rows of one that had not committed, and writes the missing audit\n" +
        "events of one that had. One that is still running is left alone.",
      examples: [`${line} cleanup`],
    }),
  });
}

/** Replaces the terminal's last line. */
function showProgress(text: string): void {
  if (Deno.stderr.isTerminal()) write(Deno.stderr, `\r\x1b[K${text}`);
}
