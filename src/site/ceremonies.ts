/**
 * A ceremony is one command of an executable. This table says which of the executable's grants each
 * one keeps. A command line that is not here, such as `--help`, keeps none.
 * @module
 */
import { EXECUTABLES, type Needs } from "./executables.ts";

export interface Ceremony extends Partial<Pick<Needs, "reads" | "writes" | "net">> {
  /** Unless this is false it opens the database, and catches the journal of endings up. */
  database?: false;
}

const QUERY: Ceremony = {};
const NOTHING: Ceremony = { database: false };

/** Before a change makes the journal's folder, it looks whether the backup device is mounted. */
const CHANGE: Ceremony = { reads: ["backup"] };
const USES_PEPPERS: Ceremony = { reads: ["keyring", "backup"] };
const WRITES_PEPPERS: Ceremony = { writes: ["keyring", "backup"] };
const ROLLS_OVER: Ceremony = { ...USES_PEPPERS, writes: ["outbox"] };

const ADMIN: Record<string, Ceremony> = {
  "init": WRITES_PEPPERS,
  "status": { reads: ["keyring", "backup", "outbox"] },
  "credential issue": USES_PEPPERS,
  "credential issue --outbox": ROLLS_OVER,
  "credential verify": { reads: ["keyring"] },
  "credential inspect": NOTHING,
  "credential list": QUERY,
  "credential show": QUERY,
  "credential rotate": USES_PEPPERS,
  "credential revoke": { ...CHANGE, writes: ["outbox"] },
  "identity list": QUERY,
  "identity register": CHANGE,
  "identity disable": CHANGE,
  "identity enable": CHANGE,
  "key rotate": WRITES_PEPPERS,
  "key stage": WRITES_PEPPERS,
  "key activate": WRITES_PEPPERS,
  "key list": USES_PEPPERS,
  "key references": QUERY,
  "key restore": WRITES_PEPPERS,
  "key bind": { ...WRITES_PEPPERS, reads: ["import"] },
  "rollover start": ROLLS_OVER,
  "rollover ack": ROLLS_OVER,
  "rollover complete": ROLLS_OVER,
  "rollover abort": ROLLS_OVER,
  "rollover resume": ROLLS_OVER,
  "rollover list": QUERY,
  "rollover show": QUERY,
  "import keys": USES_PEPPERS,
  "import qinglong": { ...WRITES_PEPPERS, reads: ["import"] },
  "import cleanup": CHANGE,
  "audit list": QUERY,
  "restore": WRITES_PEPPERS,
  "clock confirm": CHANGE,
};

const GC = { "key": WRITES_PEPPERS, "discard": WRITES_PEPPERS, "acknowledgements": QUERY };

const DELIVERS: Ceremony = {
  reads: ["keyring"],
  writes: ["stages", "workers"],
  net: ["kubernetes"],
};

/** An executable that is not here has one ceremony, which keeps everything. */
export const CEREMONIES: Record<string, Record<string, Ceremony>> = {
  "peppermill": { ...ADMIN, "backup": QUERY, "export": CHANGE, "site check": NOTHING },
  "peppermill-gc": GC,
  "peppermill-setup": {
    "init": { writes: ["config"] },
    "password": { writes: ["config"] },
    "import": QUERY,
    "project": QUERY,
    "binding": QUERY,
    "keyset": { ...NOTHING, net: ["keysets"] },
  },
  "peppermill-admin": ADMIN,
  "peppermill-cluster-gc": GC,
  "peppermill-kubernetes": {
    "connections": { ...NOTHING, net: ["kubernetes", "connections"] },
    "peppers": { reads: ["keyring"], net: ["kubernetes"] },
    "await-gates": { ...NOTHING, net: ["kubernetes"] },
  },
  "peppermill-deliver": {
    "issue": DELIVERS,
    "rotate": DELIVERS,
    "recover": DELIVERS,
    "abort": DELIVERS,
    "cleanup": { writes: ["stages"], net: ["kubernetes"] },
    "status": QUERY,
  },
  "peppermill-request": {
    "login": { net: ["logins"] },
    "worker": { net: ["managers"] },
    "package": { net: ["managers"] },
  },
  "peppermill-package": {
    "keygen": { writes: ["packages"] },
    "pack": { writes: ["packages"] },
    "push": { reads: ["packages"], net: ["registries"] },
    "verify": { net: ["registries"] },
    "fetch": { writes: ["packages"], net: ["registries"] },
  },
};

/** What an executable needs for this command line. */
export function needsOf(name: string, args: string[]): Needs {
  if (!CEREMONIES[name]) return EXECUTABLES[name];
  const flags = args.map((arg) => arg.split("=")[0]);
  const [, ceremony = NOTHING] =
    Object.entries(CEREMONIES[name]).findLast(([words]) =>
      words.split(" ").every((word, i) =>
        word.startsWith("--") ? flags.includes(word) : args[i] === word
      )
    ) ?? [];
  return within(EXECUTABLES[name], ceremony);
}

/** A ceremony can only narrow its executable. */
export function within(
  all: Needs,
  { reads = [], writes = [], net = [], database }: Ceremony,
): Needs {
  // Any command may have to roll back what a crash left in `state`, and reads the heartbeat in `usage`.
  if (database !== false) [reads, writes] = [[...reads, "usage"], [...writes, "state", "endings"]];
  return {
    reads: reads.filter((place) => [...all.reads, ...all.writes].includes(place)),
    writes: writes.filter((place) => all.writes.includes(place)),
    net: net.filter((setting) => all.net.includes(setting)),
    role: database === false ? undefined : all.role,
  };
}
