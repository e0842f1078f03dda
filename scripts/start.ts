import { dirname } from "node:path";
import { quote } from "../src/platform/shell.ts";
import { buildScripts } from "./lib/scripts.ts";
import { readSite } from "./lib/site.ts";
import { capture, readArguments, ROOT, task } from "./lib/task.ts";

const HELP = `deno task start [--site FILE]

Builds, makes ./home if there is none, issues a credential and runs the gate until Ctrl-C.

  --site FILE    Use this site`;

await task(async () => {
  const { values } = readArguments(HELP, { site: { type: "string" } });
  const [bin, cwd] = [`${ROOT}/dist/bin`, `${ROOT}/home`];
  // Pinned, so that a site of this machine cannot lead the demonstration to a real home.
  buildScripts(bin, { ...readSite(values.site), stock: undefined });
  Deno.mkdirSync(cwd, { recursive: true, mode: 0o700 });
  const options = { cwd, env: { PATH: `${dirname(Deno.execPath())}:${Deno.env.get("PATH")}` } };
  const peppermill = async (...args: string[]) =>
    JSON.parse(await capture(`${bin}/peppermill`, [...args, "--json"], options));

  await peppermill("init");
  const gate = new Deno.Command(`${bin}/peppermill-gate`, {
    ...options,
    args: ["--json"],
    stdout: "piped",
  }).spawn();
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    Deno.addSignalListener(signal, () => gate.kill(signal));
  }
  const { value: listening } = await gate.stdout.pipeThrough(new TextDecoderStream()).getReader()
    .read();
  if (listening) {
    // Short-lived, so that trying Peppermill leaves no lasting token in a terminal's history.
    const issue = [
      "credential",
      "issue",
      "--subject",
      "user:demo",
      "--scope",
      "read",
      "--expires",
      "1d",
    ];
    const { token } = await peppermill(...issue).catch((error) => {
      gate.kill();
      throw error;
    });
    console.log(`The gate is running. This token works for a day:

  curl -i -H 'Authorization: Bearer ${token}' '${JSON.parse(listening).url}/auth?scope=read'

To manage credentials, in another terminal:

  cd ${quote(cwd)} && export PATH=${quote(bin)}:${quote(dirname(Deno.execPath()))}:"$PATH"
  peppermill --help

Ctrl-C stops the gate.`);
  }
  Deno.exit((await gate.status).code);
});
