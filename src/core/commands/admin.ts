import type { AdminHome } from "../operations/home.ts";
import { auditCommands } from "./audit.ts";
import { credentialCommands } from "./credentials.ts";
import { identityCommands } from "./identities.ts";
import { importCommands } from "./imports.ts";
import { initCommand, keyCommands } from "./keys.ts";
import type { Routes, Tree } from "./program.ts";
import { rolloverCommands } from "./rollovers.ts";
import { clockCommands, statusCommand } from "./status.ts";

/** The commands of `peppermill` and `peppermill-admin`, with those that only one of them has. */
export function adminCommands(
  home: AdminHome,
  own: Routes,
): Tree {
  return {
    brief: "Issue, verify and roll over API credentials",
    routes: {
      init: () => initCommand(home),
      status: () => statusCommand(home),
      credential: () => credentialCommands(home),
      identity: () => identityCommands(home),
      key: () => keyCommands(home),
      rollover: () => rolloverCommands(home),
      import: () => importCommands(home),
      audit: () => auditCommands(home),
      ...own,
      clock: () => clockCommands(home),
    },
  };
}
