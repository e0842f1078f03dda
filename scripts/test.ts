import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { SITE_VARIABLE, SYSTEM_SITE } from "../src/site/find.ts";
import { LAB_TOOLS } from "./lib/lab.ts";
import { answerHelp, ROOT, task } from "./lib/task.ts";
import { KUBERNETES, provide, type Tool } from "./lib/tools.ts";

const SUITES: Record<string, Tool[]> = {
  core: ["faketime", "strace", "nginx", "caddy", "traefik"],
  site: [],
  library: [],
  model: ["faketime", "strace", "postgres"],
  faults: ["strace", "faketime"],
  cluster: ["pgbouncer", "faketime", "strace", ...LAB_TOOLS],
  upgrade: ["postgres", "faketime", "strace", "openssl", ...KUBERNETES],
  deploy: [
    "actionlint",
    "caddy",
    "docker-compose",
    "faketime",
    "jq",
    "helm",
    "kube-controller-manager",
    ...LAB_TOOLS,
  ],
  docs: ["faketime", "jq", ...LAB_TOOLS],
};

/** libfaketime leaves two files there for each process. */
const PRIVATE_SHM = 'mount -t tmpfs tmpfs /dev/shm && exec "$@"';

const HELP = `deno task test [SUITE…] [--filter TEXT]

Runs all tests, or some folders or files of tests/. Other options go to \`deno test\`.
The suites are ${Object.keys(SUITES).join(", ")}.`;

await task(async () => {
  answerHelp(HELP);
  // A stock build would take this machine's site, and the tests would then change its real home.
  Deno.env.delete(SITE_VARIABLE);
  if (existsSync(SYSTEM_SITE)) throw new Error(`The tests cannot run beside ${SYSTEM_SITE}.`);
  const firstFlag = Deno.args.findIndex((arg) => arg.startsWith("-"));
  const named = firstFlag < 0 ? Deno.args : Deno.args.slice(0, firstFlag);
  const paths = named.length > 0 ? named : Object.keys(SUITES);
  for (const path of paths) {
    const tools = SUITES[path.split("/")[0]];
    if (!tools) {
      throw new Error(`There is no suite ${path}. There are ${Object.keys(SUITES).join(", ")}.`);
    }
    await provide(tools);
  }

  const scratch = Deno.makeTempDirSync({ prefix: "peppermill-test-" });
  // Servers that the tests run as another user must be able to reach their folders.
  Deno.chmodSync(scratch, 0o711);
  // The fault tests mount file systems, which must not outlive them or show anywhere else.
  const isolated = Deno.uid() === 0 && canUnshare();
  const [program, ...args] = [
    ...isolated ? ["unshare", "--mount", "sh", "-c", PRIVATE_SHM, "sh"] : [],
    ...[
      Deno.execPath(),
      "test",
      "-A",
      "--no-check",
      "--parallel",
      ...Deno.args.slice(named.length),
    ],
    ...paths.map((path) => `tests/${path}`),
  ];
  // Or a task that a test starts would take its paths from where this one was started.
  Deno.env.delete("INIT_CWD");
  const env = {
    PATH: `${dirname(Deno.execPath())}:${Deno.env.get("PATH")}`,
    // Many tests wait for a server or a time-out.
    DENO_JOBS: Deno.env.get("DENO_JOBS") ?? `${navigator.hardwareConcurrency + 1}`,
    PEPPERMILL_TEST_SCRATCH: scratch,
    PEPPERMILL_TEST_MOUNTS: isolated ? "yes" : "",
  };
  const { code } = await new Deno.Command(program, { args, env, cwd: ROOT }).spawn().status;
  const search = ["run", "-A", "tests/leaks.ts", scratch];
  const leaks = await new Deno.Command(Deno.execPath(), { args: search, cwd: ROOT }).spawn().status;
  Deno.removeSync(scratch, { recursive: true });
  Deno.exit(code || leaks.code);
});

function canUnshare(): boolean {
  return new Deno.Command("sh", { args: ["-c", "unshare --mount true"] }).outputSync().success;
}
