import { LAB_TOOLS, openLab } from "./lib/lab.ts";
import { readArguments, task } from "./lib/task.ts";
import { provide } from "./lib/tools.ts";

const HELP = `deno task lab

Runs a throwaway cluster on loopback, with a ready home, until Ctrl-C.`;

await task(async () => {
  readArguments(HELP, {});
  const stopped = new Promise<void>((stop) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      Deno.addSignalListener(signal, stop);
    }
  });
  await provide(LAB_TOOLS);
  await using lab = await openLab();
  console.log(`The lab is running: ${lab.services.join(", ")}.
Where a guide says 127.0.0.1:7480, use the gate's address. In another terminal:

  ${lab.enter}
  TOKEN=$(peppermill-admin credential issue --subject user:demo | awk '/^token/ { print $2 }')
  curl -i -H "Authorization: Bearer $TOKEN" http://${lab.gate}/auth
  psql "$(cat config/admin.url)" -c 'SELECT seq, action, subject FROM peppermill.audit'

Ctrl-C stops it and deletes everything.`);
  await stopped;
});
