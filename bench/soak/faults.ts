/** What goes wrong around a gate or a manager during the soak. @module */
import type { Postgres } from "../../scripts/lib/postgres.ts";
import { pause, SECOND } from "../../src/platform/time.ts";
import { shell } from "../kit.ts";

/** Runs a program with few file descriptors, and with its log in a full pipe that nobody reads. */
export const HAMPERED = `ulimit -n 256; rm -f log; mkfifo log; exec 2<>log
  dd if=/dev/zero of=log bs=4096 oflag=nonblock 2>/dev/null; exec "$0"`;

// A mishap is a shell line that runs in the home between two changes. It must cost no answer.

export const DELETED_LOGS = [
  "rm -f state/*-wal state/*-shm",
  "rm -f state/*-wal",
  "rm -f state/*-shm",
];

export const LOCKED_USAGE = "mkdir -pm 700 usage; flock usage sleep 0.1";

export function killedCommand(admin: string): string {
  const issue = `${admin} credential issue --subject user:x`;
  return `{ timeout -s KILL 0.0$((RANDOM % 9 + 1)) ${issue}; } &>/dev/null || true`;
}

/** Shrinks the file system of `state/` to what it holds, for as long as one command takes to fail. */
export function fullDisk(admin: string): string {
  return `mount -o remount,size=$(df --output=used -k state | tail -1 | tr -d ' ')k state
    if ${admin} credential issue --subject user:x &>/dev/null; then exit 1; fi
    mount -o remount,size=2g state`;
}

/** A fault during which a gate may refuse valid tokens. It lasts until it is disposed of. */
export type Outage = () => Promise<AsyncDisposable>;

export function idleConnections(port: number): Outage {
  return async () => {
    const open = new AsyncDisposableStack();
    for (let i = 0; i < 400; i++) {
      await Deno.connect({ hostname: "127.0.0.1", port }).then((one) => open.use(one), () => {});
    }
    return open;
  };
}

/** The server ends every session and refuses new ones, and the gate's password has changed. */
export function refusingServer(postgres: Postgres, database: string, home: string): Outage {
  const allow = (on: boolean) => `ALTER DATABASE ${database} ALLOW_CONNECTIONS ${on}`;
  const end =
    `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${database}'`;
  return async () => {
    await shell("peppermill-setup password runtime", home);
    await postgres.sql("postgres", allow(false), end);
    await pause(SECOND);
    return { [Symbol.asyncDispose]: async () => void await postgres.sql("postgres", allow(true)) };
  };
}

/** Under a rollback journal, a command dies in mid-commit. The next command rolls it back. */
export function killedCommit(admin: string, home: string): Outage {
  return async () => {
    await shell(
      `{ strace -o /dev/null -P "$PWD/state/peppermill.db" -e inject=fsync:signal=KILL \\
        ${admin} credential issue --subject user:x; } &>/dev/null || true
      test -s state/peppermill.db-journal`,
      home,
    );
    return { [Symbol.asyncDispose]: async () => void await shell(`${admin} key list`, home) };
  };
}
