// A story through the same commands, stores and verifier as the executables have, in this process,
// which is thirty times as fast. Stand-ins: the clock is set by replacing `Date.now`, and a kill
// makes every later transaction of that command fail.
import { Buffer } from "node:buffer";
import { parseSite } from "../../src/site/schema.ts";
import { adminCommands } from "../../src/core/commands/admin.ts";
import { backupCommands } from "../../src/core/commands/backup.ts";
import { deliverCommands } from "../../src/cluster/workers/commands/deliver.ts";
import { gcCommands } from "../../src/core/commands/gc.ts";
import { runProgram } from "../../src/core/commands/program.ts";
import { clusterRestoreCommand } from "../../src/core/commands/restore.ts";
import { setupCommands } from "../../src/cluster/setup/commands/setup.ts";
import { setWarning } from "../../src/core/commands/terminal.ts";
import { Verifier } from "../../src/core/credentials/verify.ts";
import { withJournal } from "../../src/core/endings/journaled_store.ts";
import { statusOf } from "../../src/core/gate/http.ts";
import { endingsFolder } from "../../src/core/files/journal.ts";
import { keyFolders } from "../../src/core/files/key_folder.ts";
import { shredder } from "../../src/core/files/shredder.ts";
import { keysOnDisk } from "../../src/core/keys/copies.ts";
import { outbox } from "../../src/core/files/outbox.ts";
import { Database } from "../../src/cluster/postgres/database.ts";
import { deliveryPorts } from "../../src/cluster/workers/adapters/sql.ts";
import { lossReporter, sessionOpener } from "../../src/cluster/postgres/gates.ts";
import { postgresLookup } from "../../src/cluster/postgres/lookup.ts";
import { projectPorts } from "../../src/cluster/approvals/adapters/sql_projects.ts";
import { postgresStore } from "../../src/cluster/postgres/store.ts";
import { endingsPorts } from "../../src/core/sql/endings.ts";
import { gcPorts } from "../../src/core/sql/gc.ts";
import { corePorts } from "../../src/core/sql/ports.ts";
import { createDatabase } from "../../src/core/sqlite/create.ts";
import { sqliteLookup } from "../../src/core/sqlite/lookup.ts";
import { sqliteStore } from "../../src/core/sqlite/store.ts";
import { fileTransport } from "../../src/cluster/workers/adapters/files.ts";
import { timeOn } from "./model.ts";
import { outcomeOf, Place } from "./place.ts";

const streams = { stdin: new Uint8Array(), stdout: [], stderr: [] };
for (const name of ["stdout", "stderr"]) {
  Deno[name].writeSync = (bytes) => (streams[name].push(bytes.slice()), bytes.length);
}
for (const name of ["stdin", "stdout", "stderr"]) Deno[name].isTerminal = () => false;
Deno.stdin.readSync = (buffer) => {
  const piece = streams.stdin.subarray(0, buffer.length);
  streams.stdin = streams.stdin.subarray(piece.length);
  buffer.set(piece);
  return piece.length || null;
};
Object.defineProperty(Deno.stdin, "readable", { get: () => ReadableStream.from([streams.stdin]) });

export class InProcess extends Place {
  #open = new AsyncDisposableStack();
  /** How many more times a transaction may begin or end. */
  #fuse = Infinity;

  constructor(server) {
    super(server);
    const site = this.site = parseSite({
      home: this.dir,
      ...server && { postgres: { hosts: [server.address] } },
    });
    this.setClock(0);
    const [admin, gc] = [corePorts, gcPorts].map((ports) =>
      this.#open.use(sqliteStore(site, ports))
    );
    this.stores = {
      admin: this.#mortal(admin),
      inAnyState: this.#mortal(admin.inAnyState),
      gc: this.#mortal(gc),
    };
    this.copies = keyFolders(site);
    this.verifier = new Verifier(
      this.#open.use(sqliteLookup(site)),
      this.copies.keyring,
      queueMicrotask,
    );
  }

  async becomeCluster() {
    const connect = (login) => this.#open.use(new Database(this.site, login));
    const [owner, admin, gc, gate] = ["owner", "admin", "key-gc", "runtime"].map(connect);
    const writer = (database, ports) =>
      this.#mortal({
        ...postgresStore(database, ports),
        lenient: postgresStore(database, ports, "endings"),
      });
    this.owner = owner;
    this.stores = {
      admin: writer(admin, corePorts),
      inAnyState: postgresStore(admin, corePorts, "endings"),
      deliver: writer(admin, (db) => ({ ...deliveryPorts(db), ...endingsPorts(db) })),
      setup: writer(owner, (db) => ({ ...projectPorts(db), ...endingsPorts(db) })),
      gc: this.#mortal(postgresStore(gc, gcPorts)),
    };
    this.verifier = new Verifier(
      postgresLookup(gate, lossReporter(gate)),
      this.copies.keyring,
      queueMicrotask,
    );
    this.session = sessionOpener(gate);
    await super.becomeCluster();
    this.setClock(this.days);
  }

  #mortal(store) {
    const burn = () => {
      if (--this.#fuse < 0) throw new Error("Killed.");
    };
    const guarded = (kind) => async (...args) => {
      burn();
      const result = await store[kind](...args);
      if (kind === "write") burn();
      return result;
    };
    const lenient = store.lenient && this.#mortal(store.lenient);
    return { ...store, read: guarded("read"), write: guarded("write"), lenient };
  }

  #commands(program) {
    const { site, copies, stores } = this;
    const endings = endingsFolder(site);
    const store = withJournal(stores[program], { folder: endings, onOutcome: setWarning });
    if (program === "gc") {
      return gcCommands("peppermill-gc", { store: stores.gc, ...copies, shredder });
    }
    if (program === "setup") return setupCommands({ database: this.owner, store, endings });
    if (program === "deliver") {
      const files = () => fileTransport(site.folders.stages, [`${this.dir}/workers`]);
      const home = {
        store,
        keyring: copies.keyring,
        transports: () => [files()],
        transportFor: files,
      };
      return deliverCommands(home, (path) => path);
    }
    const home = {
      program: "peppermill",
      store,
      inAnyState: stores.inAnyState,
      endings,
      ...copies,
      destination: outbox(site.folders.outbox),
      lastUsed: () => Promise.resolve([]),
      checks: [],
    };
    if (this.store === "cluster") {
      return adminCommands(home, { restore: () => clusterRestoreCommand(home) });
    }
    home.prepare = () => createDatabase(site, keysOnDisk(copies));
    return adminCommands(home, backupCommands({ ...home, site }));
  }

  async run(words, { stdin = "", kill, raw } = {}) {
    const [program, ...args] = ["gc", "setup", "deliver"].includes(words[0])
      ? words
      : ["admin", ...words];
    const input = typeof stdin === "string" ? new TextEncoder().encode(stdin) : stdin;
    Object.assign(streams, { stdin: input, stdout: [], stderr: [] });
    this.#fuse = kill === undefined
      ? Infinity
      : 4 + Math.floor(kill * (program === "deliver" ? 30 : 14));
    setWarning(undefined);
    await runProgram(program, this.#commands(program), [...args, "--json"]);
    const code = Deno.exitCode;
    Deno.exitCode = 0;
    if (this.#fuse < 0) return { killed: true };
    const [stdout, stderr] = [streams.stdout, streams.stderr].map((pieces) =>
      Buffer.concat(pieces)
    );
    return outcomeOf(code, stdout, stderr.toString(), raw);
  }

  setClock(days) {
    super.setClock(days);
    Date.now = () => timeOn(this.store === "edge" ? days : 0);
  }

  async statuses(tokens) {
    const verdicts = await Promise.all(tokens.map((token) => this.verifier.verify(token)));
    return verdicts.map(({ outcome }) => outcome === "valid" ? 200 : statusOf(outcome));
  }

  async openSession(token) {
    const { outcome, credential } = await this.verifier.verify(token);
    return outcome === "valid" ? await this.session(credential, crypto.randomUUID()) : outcome;
  }

  async close() {
    await this.#open.disposeAsync();
    await super.close();
  }
}
