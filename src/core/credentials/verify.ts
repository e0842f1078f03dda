/**
 * Group verification. Requests that arrive in one turn of the event loop share one snapshot and one
 * read of each pepper file. Both are taken after the last of them arrived, so no answer is stale, and
 * no pepper is kept for the next group.
 * @module
 */
import { explain, PeppermillError } from "../../platform/errors.ts";
import { formatInstant, formatOptional, NEVER } from "../../platform/time.ts";
import { activeOf, type Key, type KeyReader } from "../keys/key.ts";
import { Pepper, readMaterial } from "../keys/pepper.ts";
import {
  type Clock,
  clockLost,
  earliestTime,
  SET_OR_CONFIRM,
  timeOf,
  unwitnessed,
  type Witness,
} from "../ledger/clock.ts";
import { type Credential, type Standing, standing } from "./credential.ts";
import { type Reading, ResidentClock } from "./resident_clock.ts";
import { type Claim, parseToken } from "./token.ts";

/** What verification reads of a credential. `scopes` are separated by spaces. */
export type Found = Omit<Credential, "name" | "scopes"> & { scopes: string };

type CatalogEntry = Pick<Key, "keyId" | "state" | "digest">;

export interface Snapshot extends Reading {
  /** Differs after each restore of the database. */
  restored: number;
  /** All but the destroyed ones. */
  keys: CatalogEntry[];
  /** One for each lookup ID, in order. */
  found: (Found | undefined)[];
}

/** Reads the store as it is at the moment of the call. */
export type Lookup = (lookupIds: string[]) => Snapshot | Promise<Snapshot>;

export type Denial =
  | "missing"
  | "malformed"
  | "unknown"
  | "wrong_secret"
  | Exclude<Standing, "active">;

export type Verdict =
  | { outcome: "valid"; credential: Found; at: number }
  | { outcome: Denial; credential?: Found }
  | { outcome: "unavailable"; credential?: Found; error: PeppermillError };

interface Waiting {
  claim: Claim;
  answer: (verdict: Verdict) => void;
}

type Later = (work: () => void) => void;

/** Bounds the time and memory that one group takes. */
const LARGEST_GROUP = 1024;

/** One group is judged while the next are fetched. Requests beyond those wait, as a larger group. */
export const GROUPS_AT_ONCE = 3;

/** When the store is slow and this many requests are waiting, further ones are refused at once. */
const MOST_WAITING = 4096;

/** It is made at first need. An error made while the module loads has V8 parse the whole bundle again. */
let overrun: PeppermillError | undefined;

export class Verifier {
  /** Called once the database has been restored: a credential's slot may then be another's. */
  onRestore?: () => void;
  readonly #lookup: Lookup;
  readonly #keyring: KeyReader;
  readonly #scheduleGroup: () => void;
  readonly #clock = new ResidentClock();
  #restored?: number;
  /** The lookup IDs of the last group that met damage. The gate is ready once they can be read. */
  #unreadable: string[] = [];
  #waiting: Waiting[] = [];
  #underWay = 0;

  /** `later` decides when a group closes. A command passes its own, to save loading the timers. */
  constructor(lookup: Lookup, keyring: KeyReader, later: Later = setImmediate) {
    this.#lookup = lookup;
    this.#keyring = keyring;
    this.#scheduleGroup = () => later(this.#verifyGroup);
  }

  /** Calls `answer` once, which must not throw. */
  submit(token: string | undefined, answer: (verdict: Verdict) => void): void {
    if (!token) return answer({ outcome: "missing" });
    const claim = parseToken(token);
    if (!claim) return answer({ outcome: "malformed" });
    if (this.#underWay > 0 && this.#waiting.length >= MOST_WAITING) {
      overrun ??= new PeppermillError(
        "store_busy",
        `${MOST_WAITING} requests are waiting for the store.`,
      );
      return answer({ outcome: "unavailable", error: overrun });
    }
    if (this.#waiting.push({ claim, answer }) === 1) this.#scheduleGroup();
  }

  verify(token: string | undefined): Promise<Verdict> {
    return new Promise((resolve) => this.submit(token, resolve));
  }

  /** Throws unless the store, the clock and the active pepper can be trusted. */
  async checkReady(): Promise<void> {
    const snapshot = await this.#lookup(this.#unreadable);
    this.#unreadable = [];
    readMaterial(this.#keyring, activeOf(snapshot.keys)).fill(0);
    if (clockLost(snapshot.now, snapshot.lastEventAt)) throw lostClock(snapshot);
  }

  /** Reads the store, and gives the time that is witnessed now, if the store keeps a record of it. */
  async witness(): Promise<Witness | undefined> {
    const snapshot = await this.#lookup([]);
    const { witness } = this.#observe(snapshot);
    return snapshot.stored && witness;
  }

  /** Reports a restore that the snapshot shows, and gives its clock. */
  #observe(snapshot: Snapshot): Clock {
    this.#restored ??= snapshot.restored;
    if (snapshot.restored !== this.#restored) {
      this.#restored = snapshot.restored;
      this.onRestore?.();
    }
    return this.#clock.clockOf(snapshot);
  }

  readonly #verifyGroup = async (): Promise<void> => {
    if (this.#underWay === GROUPS_AT_ONCE || this.#waiting.length === 0) return;
    this.#underWay++;
    const group = this.#waiting.splice(0, LARGEST_GROUP);
    if (this.#waiting.length > 0) this.#scheduleGroup();
    let verdicts: Verdict[];
    const lookupIds = group.map(({ claim }) => claim.lookupId);
    try {
      const snapshot = await this.#lookup(lookupIds);
      const clock = this.#observe(snapshot);
      const { found, keys } = snapshot;
      using peppers = new Peppers(this.#keyring);
      verdicts = group.map(({ claim }, i) => judge(claim, found[i], keys, clock, peppers));
    } catch (thrown) {
      const error = explain(thrown);
      // The lookup IDs are copied, because a slice of a token would keep the whole token in memory.
      if (error.code === "store_damaged") this.#unreadable = structuredClone(lookupIds);
      verdicts = group.map(() => ({ outcome: "unavailable", error }));
    }
    const wasFull = this.#underWay-- === GROUPS_AT_ONCE;
    if (wasFull && this.#waiting.length > 0) this.#scheduleGroup();
    group.forEach(({ answer }, i) => answer(verdicts[i]));
  };
}

/** Exactly the pepper that the credential names is used: never another, and never the active one. */
function judge(
  claim: Claim,
  credential: Found | undefined,
  keys: CatalogEntry[],
  clock: Clock,
  peppers: Peppers,
): Verdict {
  if (credential?.scheme !== claim.scheme) return { outcome: "unknown" };
  const key = keys.find(({ keyId }) => keyId === credential.keyId);
  // A pepper is destroyed only after the last of its credentials has ended.
  if (!key || key.state === "destroying") {
    return { outcome: credential.state === "active" ? "expired" : "revoked", credential };
  }
  const pepper = peppers.open(key);
  if (pepper instanceof Error) return { outcome: "unavailable", credential, error: pepper };
  if (!pepper.matches(claim.message, credential.digest)) {
    return { outcome: "wrong_secret", credential };
  }
  // The verdict must be the same at the earliest and at the latest time that it can be now.
  const state = standing(credential, timeOf(clock));
  if (state !== standing(credential, earliestTime(clock))) {
    return { outcome: "unavailable", credential, error: unwitnessed(clock) };
  }
  if (state !== "active") return { outcome: state, credential };
  if (credential.expiresAt !== NEVER && clockLost(clock.now, clock.lastEventAt)) {
    return { outcome: "unavailable", credential, error: lostClock(clock) };
  }
  return { outcome: "valid", credential, at: clock.now };
}

/** The peppers that one group has opened, or failed to open. Disposing of it wipes them. */
class Peppers implements Disposable {
  readonly #keyring: KeyReader;
  readonly #opened = new Map<CatalogEntry, Pepper | PeppermillError>();

  constructor(keyring: KeyReader) {
    this.#keyring = keyring;
  }

  open(key: CatalogEntry): Pepper | PeppermillError {
    let pepper = this.#opened.get(key);
    if (!pepper) this.#opened.set(key, pepper = this.#read(key));
    return pepper;
  }

  #read(key: CatalogEntry): Pepper | PeppermillError {
    try {
      if (key.state === "active" || key.state === "retired") return Pepper.open(this.#keyring, key);
    } catch (error) {
      return explain(error);
    }
    const hint = `Run \`peppermill key bind ${key.keyId}\`.`;
    return new PeppermillError("key_unavailable", `Pepper ${key.keyId} is ${key.state}.`, hint);
  }

  [Symbol.dispose](): void {
    for (const pepper of this.#opened.values()) {
      if (pepper instanceof Pepper) pepper[Symbol.dispose]();
    }
  }
}

function lostClock({ now }: Reading): PeppermillError {
  return new PeppermillError(
    "clock_suspect",
    `The clock reads ${formatInstant(now)}, too far back to tell what has expired.`,
    SET_OR_CONFIRM,
  );
}

/** Whether a credential holds every one of the required scopes. */
export function holds({ scopes }: Found, required: readonly string[]): boolean {
  if (required.length === 0) return true;
  const held = listScopes(scopes);
  return required.every((scope) => held.includes(scope));
}

export function listScopes(scopes: string): string[] {
  return scopes ? scopes.split(" ") : [];
}

/** Whom a valid token stands for, and what it allows. */
export interface Principal {
  credentialId: string;
  subject: string;
  scopes: string[];
  keyId: string;
  version: number;
  /** RFC 3339, or null for never. */
  expiresAt: string | null;
}

export function principalOf(found: Found): Principal {
  const { credentialId, subject, keyId, version } = found;
  const scopes = listScopes(found.scopes);
  const expiresAt = formatOptional(found.expiresAt);
  return { credentialId, subject, scopes, keyId, version, expiresAt };
}
