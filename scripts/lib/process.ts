/** Running the servers of the tests, the lab and the benchmarks. @module */
import { dirname } from "node:path";
import { pause } from "../../src/platform/time.ts";

export interface Server extends AsyncDisposable {
  pid: number;
  stdout: string;
  stderr: string;
  ended: boolean;
  /** Waits until the pattern shows in its output, and returns the match. */
  waitFor(pattern: RegExp): Promise<RegExpExecArray>;
  stop(signal?: Deno.Signal): Promise<Deno.CommandStatus>;
}

/** For the tests, which search all of it for secrets. */
export function keepOutput(name: "stdout" | "stderr", text: string): void {
  const folder = Deno.env.get("PEPPERMILL_TEST_SCRATCH");
  if (folder && text) Deno.writeTextFileSync(`${folder}/all.${name}`, text, { append: true });
}

/** Starts a server. Disposing of it sends SIGTERM and waits. */
export function spawn([program, ...args]: string[], options?: Deno.CommandOptions): Server {
  const child = new Deno.Command(program, {
    args,
    stdin: "null",
    stdout: "piped",
    stderr: "piped",
    ...options,
  }).spawn();
  const server: Server = {
    pid: child.pid,
    stdout: "",
    stderr: "",
    ended: false,
    async waitFor(pattern) {
      await until(() => pattern.test(server.stdout + server.stderr) || server.ended);
      return pattern.exec(server.stdout + server.stderr) ??
        Promise.reject(new Error(`${program} ended:\n${server.stdout}${server.stderr}`));
    },
    stop(signal = "SIGTERM") {
      if (!server.ended) child.kill(signal);
      return ended;
    },
    [Symbol.asyncDispose]: async () => void await server.stop(),
  };
  const drained = (["stdout", "stderr"] as const).map(async (name) => {
    for await (const text of child[name].pipeThrough(new TextDecoderStream())) server[name] += text;
    keepOutput(name, server[name]);
  });
  const exited = child.status.finally(() => server.ended = true);
  const ended = Promise.all([exited, ...drained]).then(([status]) => status);
  return server;
}

/** Polls until `check` gives something true. */
export async function until<T>(check: () => T | Promise<T>, seconds = 60): Promise<T> {
  for (const end = Date.now() + seconds * 1000; Date.now() < end; await pause(5)) {
    const result = await check();
    if (result) return result;
  }
  throw new Error(`Timed out waiting for ${check}`);
}

/** Below the range from which the kernel numbers outgoing connections, which could take it first. */
export function freePort(): number {
  while (true) {
    const port = 10_000 + Math.floor(Math.random() * 20_000);
    try {
      Deno.listen({ hostname: "127.0.0.1", port }).close();
      return port;
    } catch (error) {
      if (!(error instanceof Deno.errors.AddrInUse)) throw error;
    }
  }
}

/**
 * For a server that refuses to be root: gives it a folder, and returns the words to start it with.
 * Where another user cannot reach the program, a user namespace makes root look like one.
 */
export function unprivileged(program: string, folder: string): string[] {
  if (Deno.uid() !== 0) return [];
  const nobody = ["--reuid=65534", "--regid=65534", "--clear-groups"];
  const probe = ["test", "-x", program, "-a", "-x", dirname(folder)];
  if (!new Deno.Command("setpriv", { args: [...nobody, ...probe] }).outputSync().success) {
    return ["unshare", "--user", "--map-user=65534", "--map-group=65534"];
  }
  Deno.chownSync(folder, 65534, 65534);
  return ["setpriv", ...nobody];
}
