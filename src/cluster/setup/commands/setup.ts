import { argument, command, misuse, mutation } from "../../../core/commands/command.ts";
import type { Tree } from "../../../core/commands/program.ts";
import { write } from "../../../core/commands/terminal.ts";
import { requireStillMoved } from "../../../core/endings/move.ts";
import { usualActor } from "../../../core/operations/operation.ts";
import { required, toggle } from "../../../core/operations/parameter.ts";
import { oneOf } from "../../../platform/fields.ts";
import { readPieces } from "../../../platform/files.ts";
import { readLines } from "../../../platform/lines.ts";
import type { ProjectTx } from "../../approvals/projects.ts";
import { ROLE_NAMES } from "../../postgres/roles.ts";
import type { ClusterWriter } from "../../postgres/writer.ts";
import { adoptExport } from "../adapters/adopt.ts";
import { resetPassword, setUp, setUpScript } from "../adapters/schema.ts";
import { keysetCommand } from "./keyset.ts";
import { bindingCommands, projectCommands } from "./projects.ts";

export function setupCommands({ database, store, endings }: ClusterWriter<ProjectTx>): Tree {
  const routes = {
    init: () =>
      command({
        brief: "Apply the migrations, make the roles, and write their connection files",
        details:
          "It connects as config/owner.url. Running it again resets the grants, and changes\n" +
          "no password.",
        examples: ["peppermill-setup init", "peppermill-setup init --print-sql > setup.sql"],
        options: {
          printSql: toggle("Write the files, and print the SQL for somebody else to run"),
        },
        async run({ printSql }, out) {
          if (printSql) {
            write(Deno.stdout, await setUpScript(database.site));
            return out.note("A role that exists keeps its password: keep that role's first file.");
          }
          const { migrated, roles } = await setUp(database.site);
          // Only the journal can tell a restored dump of format 1 from the original, so it is checked now.
          await store.mend({});
          const changed = migrated > 0 || roles.some(({ state }) => state === "created");
          const result = { status: changed ? "created" : "existing", migrated, roles };
          out.table(result, roles, ["role", "name", "state", "file"]);
          if (roles.every(({ file }) => file)) return;
          out.note(
            "\nA role without a file here was made from another folder. Copy its file, or run " +
              "`peppermill-setup password ROLE`.",
          );
        },
      }),
    password: () =>
      command({
        brief: "Give a role a new password, and replace its connection file",
        details: "The old one stops working for new connections at once, so hand the file on.",
        examples: ["peppermill-setup password runtime"],
        options: { role: argument(required(oneOf(ROLE_NAMES), "ROLE", ROLE_NAMES.join(", "))) },
        run: async ({ role }, out) =>
          out.record({
            status: "created",
            role,
            file: await resetPassword(database.site, usualActor(), role),
          }),
      }),
    import: () =>
      mutation({
        brief: "Move an edge home into an empty cluster, from its export on stdin",
        details:
          "Every token stays valid, once the home's pepper files are in the cluster's keyrings.",
        examples: ["peppermill export | peppermill-setup import"],
        options: {},
        async run(_, caller, out) {
          if (Deno.stdin.isTerminal()) throw misuse("Give the export on standard input.");
          const lines = readLines(readPieces(Deno.stdin));
          const checkMove = (move: string) => requireStillMoved(endings, move);
          const moved = await adoptExport(database, caller, lines, checkMove);
          await store.mend({});
          out.record(
            moved,
            "Run `peppermill-admin status` to check the peppers." +
              (moved.move ? "" : " The edge home still answers: move its state folder away."),
          );
        },
      }),
    project: () => projectCommands(store),
    binding: () => bindingCommands(store),
    keyset: () => keysetCommand(database.site.folders.config),
  };
  return { brief: "Set up a cluster: its schema, roles, projects and role bindings", routes };
}
