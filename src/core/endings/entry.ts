/**
 * The journal of endings is a copy, outside the database, of the audit events that a restore must
 * not lose. The database can always make it anew, so a writer that fails to append loses nothing.
 * @module
 */
import { allPages } from "../../platform/page.ts";
import type { AuditLog } from "../ledger/audit.ts";
import type { Ledger } from "../ledger/mutation.ts";

/** Tells one event from another that a different history gave the same number. */
export interface Position {
  seq: number;
  at: number;
  mutationId: string;
}

/** A stretch of time. It has no end if it lasts until the loss. */
export interface Period {
  from: string | null;
  until: string | null;
}

export type Entry = About & { action: Action };

interface About extends Position {
  subject?: string;
  credentialId?: string;
  keyId?: string;
  detail?: Detail;
}

export interface Detail {
  rolloverId?: string;
  predecessorId?: string;
  projectId?: string;
  role?: string;
  /** Of a pepper that became active: the catalog's digest, which is public. */
  digest?: string;
  /** With its lookup ID in `locator`, this keeps a revoked token from being imported again. */
  scheme?: "imported" | "qinglong";
  locator?: string;
  /** Names one export. */
  move?: string;
  unknownPeriods?: Period[];
  /** Where a restore has copied the event into a new history: its place in the first one. */
  origin?: Position;
}

const credential = ({ credentialId }: About) => `credential ${credentialId}`;
const identity = ({ subject }: About) => `identity ${subject}`;
const step = ({ credentialId }: About) => `step ${credentialId}`;
const binding = ({ subject, detail }: About) => `${detail?.projectId} ${detail?.role} ${subject}`;
const move = () => "move";

/** The actions in the journal, each with its topic. Of one topic only the last entry counts. */
const TOPICS = {
  "credential.revoke": credential,
  "credential.rotate": credential,
  "credential.revoke_all": ({ subject, keyId }: About) => `all ${keyId} ${subject}`,
  "identity.disable": identity,
  "identity.enable": identity,
  "rollover.start": ({ credentialId }: About) => `start ${credentialId}`,
  "rollover.publish": step,
  "rollover.acknowledge": step,
  "rollover.observe": step,
  "rollover.recall": step,
  "rollover.complete": step,
  "rollover.abort": step,
  "key.activate": ({ keyId }: About) => `pepper ${keyId}`,
  "binding.grant": binding,
  "binding.revoke": binding,
  "database.move": move,
  "database.move_cancel": move,
  "edge.import": move,
  "database.restore": ({ seq }: About) => `restore ${seq}`,
  "endings.unreachable": () => "unreachable",
};

export const ACTIONS = Object.keys(TOPICS) as Action[];

export type Action = keyof typeof TOPICS;

/** The last entry of each topic, in their order. */
export function lastOfEach(entries: Iterable<Entry>): Entry[] {
  const last = new Map<string, Entry>();
  for (const entry of entries) {
    const topic = TOPICS[entry.action](entry);
    last.delete(topic);
    last.set(topic, entry);
  }
  return [...last.values()];
}

export function positionOf({ seq, at, mutationId }: Position): Position {
  return { seq, at, mutationId };
}

export function nameOf({ seq, at, mutationId }: Position): string {
  return `${seq} ${at} ${mutationId}`;
}

/** The entries after the event `seq`, a page at a time. */
export function pagesAfter(
  seq: number,
  fetch: EndingsTx["endings"]["after"],
): AsyncGenerator<Entry[]> {
  return allPages<Entry>(5000, (last, limit) => fetch(last?.seq ?? seq, limit));
}

/** The database's side of the journal. */
export interface EndingsTx extends Ledger, AuditLog {
  endings: {
    readonly kind: "edge" | "cluster";
    readonly format: number;
    /** Names the home after its first event, which all of its backups hold. */
    home(): Promise<string | undefined>;
    /** The number of the last audit event of any kind. */
    head(): Promise<number>;
    /** The next entries after an event. */
    after(seq: number, limit: number): Promise<Entry[]>;
    last(): Promise<Position & { action: Action } | undefined>;
    /** Whether the audit log has that very event. */
    holds(position: Position): Promise<boolean>;
    /** Lost events may have had numbers up to `beyond`, so the next event's number is far past it. */
    setState(state: "serving" | "rewound" | "moved", beyond?: number): Promise<void>;
  };
}

/** Entries are missing after the time `from`, up to and including `until`. */
export interface Gap {
  from: number | null;
  until?: Position;
}

export interface Contents {
  entries: Entry[];
  gaps: Gap[];
  /** Whether there is a gap other than what was dropped for its age. */
  damaged: boolean;
}

/** The note names the last entry that the database had. `kept` says if it reached the journal. */
export interface Note extends Position {
  home: string;
  kept: boolean;
}

/** One home's journal, locked against other processes until it is disposed of. */
export interface OpenJournal extends Disposable {
  /** Undefined if there is no journal, or its end is damaged. */
  readonly tail: Position | undefined;
  /** Whether it has doubled since it was last written anew. */
  readonly overgrown: boolean;
  append(entries: Entry[]): void;
  /** Makes what was appended durable. */
  sync(): void;
  /** `dropped` is the last entry that was left out for its age. */
  rewrite(entries: Entry[], dropped?: Position): void;
}

/** The files' side. The note lies apart from the journal, so that it can tell when that is behind. */
export interface EndingsFolder {
  readonly path: string;
  open(home: string): Promise<OpenJournal>;
  /** All that can be read of a journal. Undefined if there is none. */
  read(home: string): Contents | undefined;
  homes(): string[];
  readNote(): Note | undefined;
  /** False if it cannot be written. */
  writeNote(note: Note): boolean | Promise<boolean>;
}
