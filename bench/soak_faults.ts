/** What goes wrong around a gate during the soak. @module */
import type { Postgres } from "../scripts/lib/postgres.ts";
import { pause, SECOND } from "../src/core/time.ts";
import { shell } from "./kit.ts";

/** Runs the gate with few file descriptors, and with its log in a full pipe that nobody reads. */
export const HAMPERED = `ulimit -n 256; rm -f log; mkfifo log; exec 2<>log
  dd if=/dev/zero of=log bs=4096 oflag=nonblock 2>/dev/null; exec "$0"`;

/** Shell lines that run in the home between two changes, and must cost the gate no answer. */
export function mishaps(admin: string): string[] {
  const killed =
    `timeout -s KILL 0.0$((RANDOM % 9 + 1)) ${admin} credential issue --subject user:x`;
  const onEdge = [
    "rm -f state/*-wal state/*-shm",
    "rm -f state/*-wal",
    "rm -f state/*-shm",
    "mkdir -pm 700 usage; flock usage sleep 0.1",
  ];
  return [`{ ${killed}; } &>/dev/null || true`, ...admin === "peppermill" ? onEdge : []];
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
