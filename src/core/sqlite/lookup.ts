/** The verifier's read of SQLite. @module */
import type { DatabaseSync, StatementSync } from "node:sqlite";
import { explain } from "../../platform/errors.ts";
import { lookAt } from "../../platform/files.ts";
import { SECOND } from "../../platform/time.ts";
import type { EdgeSite } from "../../site/site.ts";
import type { Found, Lookup, Snapshot } from "../credentials/verify.ts";
import { readHeartbeat } from "../files/heartbeat.ts";
import type { Witness } from "../ledger/clock.ts";
import { refuseNewer } from "../ledger/format.ts";
import { type HomeState, notServing } from "../ledger/home_state.ts";
import { PACKED_CREDENTIAL, PACKED_KEY, unpackCredentials, unpackKeys } from "../sql/packed.ts";
import { PACKED_WITNESS, unpackWitness } from "../sql/witness.ts";
import { isBusy, whenFree } from "./busy.ts";
import { closeOrphans, watchLog } from "./log_files.ts";
import { copyIntoMemory } from "./memory_copy.ts";
import { databasePath, explainSqlite, openDatabase, prepareArrays } from "./open.ts";

/** One statement is one snapshot. An imported token's lookup ID starts with #, which sorts first. */
const SNAPSHOT = `SELECT
  (SELECT group_concat(${PACKED_KEY.sql}, '\t') FROM keys k WHERE state <> 'destroyed'),
  (SELECT group_concat(${PACKED_CREDENTIAL.sql}, '\t')
    FROM json_each(?) wanted CROSS JOIN credentials c ON c.credential_id = iif(wanted.value < '0',
      (SELECT credential_id FROM locators WHERE locator = wanted.value), wanted.value))`;

type Packed = [keys: string | null, credentials: string | null];

/** These values change only with a commit, so they are read once after each. */
const OVERVIEW = `SELECT user_version,
  EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'home'),
  (SELECT coalesce(max(seq), 0) FROM credential_versions),
  (SELECT coalesce(max(seq), 0) FROM audit WHERE action = 'database.restore'),
  (SELECT at FROM audit ORDER BY seq DESC LIMIT 1)
  FROM pragma_user_version`;

/** A database of format 1 has neither of these tables. */
const HOME = `SELECT state, ${PACKED_WITNESS} FROM home`;

/**
 * Rows are cached only in a home that is small enough to fit, and up to this many characters. In a
 * larger one a cache would take its memory and mostly miss.
 */
const MOST_CACHED_VERSIONS = 20_000;
const CACHE_SIZE = 3 << 20;

/** The cache stays empty this long after a commit, because the next one would discard it. */
const NO_CACHE_AFTER_COMMIT = 5 * SECOND;

/** With a write-ahead log, readers wait only for recovery; otherwise also for a commit. */
const PATIENCE = 2 * SECOND;

/**
 * Reads the home's database, and never writes to it. After a failure it opens it anew. It answers
 * with a promise only while the database is locked.
 */
export function sqliteLookup(site: EdgeSite): Lookup & Disposable {
  const path = databasePath(site);
  let db: DatabaseSync | undefined;
  let reader: Reader | undefined;
  let file: Deno.FileInfo | undefined;

  function close(): void {
    if (db?.isOpen) db.close();
    db = reader = undefined;
  }

  function open(): DatabaseSync {
    closeOrphans(path);
    try {
      const opened = openDatabase(site, { readOnly: true, timeout: 0 });
      watchLog(opened, path);
      return opened;
    } catch (error) {
      const copy = explainSqlite(error).code === "storage_full" && copyIntoMemory(path);
      if (copy) return copy;
      throw error;
    }
  }

  function read(lookupIds: string[]): Snapshot {
    // The open files would go on answering, and be stale, after a restore or once the log has been
    // deleted. Every change alters the file's time before it is reported.
    const before = file;
    file = lookAt(path);
    if (file?.ino !== before?.ino || file?.mtime?.getTime() !== before?.mtime?.getTime()) close();
    const wasOpen = !!reader;
    try {
      // Opening the file for a second time mostly follows a commit.
      const cacheDelay = before ? NO_CACHE_AFTER_COMMIT : 0;
      reader ??= new Reader(db ??= open(), readHeartbeat(site.folders.usage), cacheDelay);
      return reader.read(lookupIds);
    } catch (error) {
      if (isBusy(error)) throw error;
      close();
      // The fault may lie only in files that have been deleted since they were opened.
      if (wasOpen) return read(lookupIds);
      throw explainSqlite(error);
    }
  }

  function lookup(lookupIds: string[]): Snapshot | Promise<Snapshot> {
    try {
      return read(lookupIds);
    } catch (error) {
      if (!isBusy(error)) throw explain(error);
      return whenFree(path, PATIENCE, () => read(lookupIds));
    }
  }

  return Object.assign(lookup, { [Symbol.dispose]: close });
}

/** Cached rows are used only while SQLite says, for each group anew, that nobody has committed. */
class Reader {
  readonly #db: DatabaseSync;
  readonly #heartbeat?: Witness;
  readonly #dataVersion: StatementSync;
  readonly #overview: StatementSync;
  #home?: StatementSync;
  readonly #snapshot: StatementSync;
  readonly #cache = new Map<string, Found>();
  #cacheRoom = 0;
  #cacheFrom: number;
  #version: unknown;
  #overall!: Pick<Snapshot, "lastEventAt" | "restored" | "stored">;
  #keys?: Snapshot["keys"];

  /** Each statement is prepared once, because only a full collection frees one. */
  constructor(db: DatabaseSync, heartbeat: Witness | undefined, cacheDelay: number) {
    this.#db = db;
    this.#heartbeat = heartbeat;
    this.#cacheFrom = performance.now() + cacheDelay;
    this.#dataVersion = prepareArrays(db, "PRAGMA data_version");
    this.#overview = prepareArrays(db, OVERVIEW);
    this.#snapshot = prepareArrays(db, SNAPSHOT);
  }

  read(lookupIds: string[]): Snapshot {
    const version = this.#dataVersion.get()![0];
    if (version !== this.#version) this.#startOver(version);
    // V8 interns each string that a map is asked for, even an empty map, and keeps it for seconds.
    const found = lookupIds.map((lookupId) =>
      this.#cache.size ? this.#cache.get(lookupId) : undefined
    );
    if (!this.#keys || found.includes(undefined)) this.#fetch(lookupIds, found);
    const { lastEventAt, restored, stored } = this.#overall;
    const [heartbeat, keys] = [this.#heartbeat, this.#keys!];
    return { now: Date.now(), lastEventAt, restored, stored, heartbeat, keys, found };
  }

  #startOver(version: unknown): void {
    const [oldestGate, hasHome, versions, restored, lastEventAt] = this.#overview
      .get() as unknown as number[];
    refuseNewer(oldestGate);
    if (hasHome) this.#home ??= prepareArrays(this.#db, HOME);
    const [state, witness] = (this.#home?.get() ?? ["serving"]) as unknown as [HomeState, string?];
    if (state !== "serving") throw notServing(state);
    this.#overall = { lastEventAt, restored, stored: unpackWitness(witness) };
    this.#cache.clear();
    this.#cacheRoom = versions <= MOST_CACHED_VERSIONS ? CACHE_SIZE : 0;
    if (this.#version !== undefined) this.#cacheFrom = performance.now() + NO_CACHE_AFTER_COMMIT;
    this.#version = version;
    this.#keys = undefined;
  }

  /** Fills the holes in `found`. What it reads is no older than the version that it is cached under. */
  #fetch(lookupIds: string[], found: Snapshot["found"]): void {
    const wanted = lookupIds.filter((_, i) => !found[i]);
    const [keys, packed] = this.#snapshot.get(JSON.stringify(wanted)) as unknown as Packed;
    const rows = unpackCredentials(packed);
    this.#keys = unpackKeys(keys);
    for (let i = 0, next = 0; i < found.length; i++) found[i] ??= rows[next++];
    if (performance.now() < this.#cacheFrom) return;
    this.#cacheRoom -= packed?.length ?? 0;
    if (this.#cacheRoom < 0) return;
    // The lookup ID is copied, because a slice of a token would keep the whole token in memory.
    rows.forEach((row, i) => this.#cache.set(JSON.parse(JSON.stringify(wanted[i])), row!));
  }
}
