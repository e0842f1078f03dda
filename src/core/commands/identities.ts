import type { AdminHome } from "../operations/home.ts";
import { disable, enable, listIdentities, register } from "../operations/identities.ts";
import { type Command, commandFor, group } from "./command.ts";
import { listCommand } from "./listing.ts";

export function identityCommands(home: AdminHome): Command {
  const identity = `${home.program} identity`;
  const of = (operation: typeof register, name: string) =>
    commandFor(operation, home, {
      positional: "subject",
      examples: [`${identity} ${name} user:alice`],
    });
  return group("Register, disable and enable subjects", {
    list: listCommand(listIdentities, home, {
      examples: [`${identity} list --state disabled`],
      columns: ["subject", "state", "createdAt"],
    }),
    register: of(register, "register"),
    disable: of(disable, "disable"),
    enable: of(enable, "enable"),
  });
}
