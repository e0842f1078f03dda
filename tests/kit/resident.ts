// What the tests of gates and managers on a bad day share.
import { clockAt, range, scratch, sh, spawn, until } from "./process.ts";

/** Starts one of a home's programs from a shell line, in which `"$@"` stands for the program. */
export const startThrough = (line, home, program, env) =>
  spawn(["bash", "-c", line, "bash", `${home.bin}/${program}`], { cwd: home.dir, env });

/** Waits until `ask` gives this status. Until then the server may refuse, or not be there. */
export const untilStatus = (status, ask) =>
  until(async () => await ask().catch(() => {}) === status, 20);

/** Opens up to 400 connections that send nothing, and keeps them until it is disposed of. */
export async function idleConnections(port) {
  const stack = new DisposableStack();
  const connect = () => Deno.connect({ hostname: "127.0.0.1", port });
  await Promise.all(range(400).map(() => connect().then((one) => stack.use(one), () => {})));
  return stack;
}

export const descriptorsOf = ({ pid }) => [...Deno.readDirSync(`/proc/${pid}/fd`)].length;

/** A named pipe that is full, and that nobody reads until `drain` is called. */
export async function fullPipe() {
  const path = `${scratch()}/pipe`;
  await sh(`mkfifo ${path}`);
  const held = Deno.openSync(path, { read: true, write: true });
  await sh(`yes '' | dd of=${path} bs=4096 iflag=fullblock oflag=nonblock 2>/dev/null || true`);
  return { path, drain: () => spawn(["cat", path]), [Symbol.dispose]: () => held.close() };
}

/** Holds the lock that Peppermill takes on a file or folder, until it is disposed of. */
export function holdLock(path) {
  const file = Deno.openSync(path);
  file.lockSync(true);
  return file;
}

/** The environment in which a program's time runs 40 times as fast, so that its waits soon end. */
export const hurried = () => ({ ...clockAt("+0 x40"), FAKETIME_DONT_FAKE_MONOTONIC: "0" });

/** A statement that closes every other connection to a home's database, and waits until it has. */
export const endSessions = ({ name }) =>
  `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
    WHERE datname = '${name}' AND pid <> pg_backend_pid()`;
