/** `deno task lab`: a throwaway cluster on loopback, with a ready home, until Ctrl-C. @module */
import { quote } from "../src/core/shell.ts";
import { buildScripts } from "./lib/bundle.ts";
import { Postgres } from "./lib/postgres.ts";
import { freePort, spawn } from "./lib/process.ts";
import { parseSite } from "./lib/site.ts";
import { capture, task } from "./lib/task.ts";
import { provide } from "./lib/tools.ts";

await task(async () => {
  const stopped = new Promise<void>((stop) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      Deno.addSignalListener(signal, stop);
    }
  });
  await provide(["postgres"]);
  const lab = Deno.makeTempDirSync({ prefix: "peppermill-lab-" });
  using _ = { [Symbol.dispose]: () => Deno.removeSync(lab, { recursive: true }) };
  // PostgreSQL may run as another user, and must reach its folder.
  Deno.chmodSync(lab, 0o711);
  const [bin, home] = [`${lab}/bin`, `${lab}/home`];

  await using postgres = await Postgres.create(Deno.makeTempDirSync({ dir: lab }));
  await postgres.furnish(home, "peppermill");
  const listen = `127.0.0.1:${freePort()}`;
  const site = parseSite({ gate: { listen }, postgres: { hosts: [postgres.address] } });
  await buildScripts(bin, site, quote(Deno.execPath()));
  await capture(`${bin}/peppermill-setup`, ["init"], { cwd: home });
  await capture(`${bin}/peppermill-admin`, ["init"], { cwd: home });
  await using gate = spawn([`${bin}/peppermill-cluster-gate`], { cwd: home });
  await gate.waitFor(/Listening on/);

  console.log(`The lab is running: PostgreSQL on ${postgres.address}, and a gate on ${listen}.
In another terminal:

  cd ${quote(home)} && export PATH=${quote(bin)}:"$PATH"
  TOKEN=$(peppermill-admin credential issue --subject user:demo | awk '/^token/ { print $2 }')
  curl -i -H "Authorization: Bearer $TOKEN" http://${listen}/auth
  ${quote(postgres.program("psql"))} "$(cat config/admin.url)" -c 'TABLE peppermill.audit'

Ctrl-C stops it and deletes everything.`);
  await stopped;
});
