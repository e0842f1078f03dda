import { type Gate, serve } from "../gate/serve.ts";
import { type Command, command } from "./command.ts";
import { runResident } from "./resident.ts";

export type GateParts = Omit<Gate, "onListen" | "log">;

export function gateCommand(program: string, gate: GateParts): Command {
  return command({
    brief: "Verify tokens for proxies and services, until SIGTERM or SIGINT",
    details: "It serves /auth, /introspect, /healthz, /readyz and /metrics on the site's address.",
    examples: [program],
    options: {},
    run: (_, out) => runResident(out, (log, onListen) => serve({ ...gate, onListen, log })),
  });
}
