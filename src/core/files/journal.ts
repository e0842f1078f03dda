/**
 * The journal of endings on disk: `backup/endings/<home>`, and the note `keyring/.endings`.
 *
 * Each line is JSON, a space, and the CRC-32 of that JSON in base62. The first is a header. Each
 * other is an entry, with the number of the one before it as `after`, which shows a missing line.
 * @module
 */
import { PeppermillError } from "../../platform/errors.ts";
import {
  isGranted,
  lookAt,
  lookAtPrivate,
  makePrivate,
  makePrivateFolder,
  readPieces,
  syncAndTidy,
  syncFolder,
  waitForLock,
  writeAll,
  writeIncoming,
} from "../../platform/files.ts";
import { SECOND } from "../../platform/time.ts";
import { endingsPaths, type Site } from "../../site/site.ts";
import { checksum } from "../credentials/token.ts";
import {
  type Contents,
  type EndingsFolder,
  type Entry,
  type Gap,
  type Note,
  type OpenJournal,
  type Position,
  positionOf,
} from "../endings/entry.ts";
import { SUFFIX } from "./key_reader.ts";

interface Header {
  peppermill: "endings";
  /** How many characters the entries had when the journal was written anew. */
  size: number;
  dropped?: Position;
}

type Line = Entry & { after: number };

const [PATIENCE, NOTE_PATIENCE] = [5 * SECOND, SECOND];
const LONGEST_LINE = 16 * 1024;
const NOTE_SIZE = 512;

/** A smaller journal is not worth writing anew. */
const SMALL = 256 * 1024;

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

export function endingsFolder({ folders }: Pick<Site, "folders">): EndingsFolder {
  const { journal: path, note } = endingsPaths(folders);

  /** Only a folder that holds a pepper is surely the backup device, and not its bare mount point. */
  function requireFolder(): void {
    if (!isGranted("write", path)) {
      throw new PeppermillError(
        "sandbox_refused",
        `This program may not write ${path}.`,
        "Grant it that.",
      );
    }
    makePrivate(path);
    if (lookAtPrivate(path, "folder")) return;
    const names = isGranted("read", folders.backup) && lookAtPrivate(folders.backup, "folder")
      ? [...Deno.readDirSync(folders.backup)]
      : [];
    if (!names.some(({ name }) => name.endsWith(SUFFIX))) {
      throw new PeppermillError(
        "key_unavailable",
        `${folders.backup} holds neither the journal nor a pepper.`,
        "Mount its device. If the device is new, run `peppermill key restore`.",
      );
    }
    makePrivateFolder(path);
    syncFolder(folders.backup);
  }

  return {
    path,
    async open(home) {
      requireFolder();
      const lock = await waitForLock(path, PATIENCE);
      try {
        return new JournalFile(path, home, lock);
      } catch (error) {
        lock.close();
        throw error;
      }
    },
    read: (home) => lookAt(`${path}/${home}`)?.isFile ? readJournal(`${path}/${home}`) : undefined,
    homes: () => lookAt(path) ? Array.from(Deno.readDirSync(path), ({ name }) => name) : [],
    readNote: () => readNote(note),
    writeNote: (next) => isGranted("write", note) && writeNote(note, next).catch(() => false),
  };
}

class JournalFile implements OpenJournal {
  tail: Position | undefined;
  overgrown = false;
  readonly #path: string;
  #file?: Deno.FsFile;

  constructor(readonly folder: string, home: string, readonly lock: Disposable) {
    makePrivate(this.#path = `${folder}/${home}`);
    const size = lookAtPrivate(this.#path, "file")?.size;
    if (!size) return;
    using file = Deno.openSync(this.#path);
    const header = parseFirstLine<Header>(file);
    // A line that a crash cut short has no newline, and makes the end count as damaged.
    const end = readAt(file, Math.max(size - LONGEST_LINE, 0)).split("\n");
    const last = end.pop() === "" ? parseLine<Line>(end.pop()!) : undefined;
    if (header && last?.seq) this.tail = last;
    this.overgrown = size > Math.max(SMALL, 2 * (header?.size ?? 0));
  }

  append(entries: Entry[]): void {
    this.#file ??= Deno.openSync(this.#path, { append: true });
    writeAll(this.#file, encoder.encode(linesOf(entries, this.tail!.seq).join("")));
    this.tail = entries.at(-1) ?? this.tail;
  }

  /** It syncs the folder too, in case a crash came between a rewrite's rename and its sync. */
  sync(): void {
    this.#file?.syncSync();
    syncAndTidy(this.folder);
  }

  rewrite(entries: Entry[], dropped?: Position): void {
    const lines = linesOf(entries, 0);
    const size = lines.reduce((sum, { length }) => sum + length, 0);
    const header: Header = { peppermill: "endings", size, dropped: dropped && positionOf(dropped) };
    function* pieces(): Generator<Uint8Array> {
      yield encoder.encode(formatLine(header));
      while (lines.length > 0) yield encoder.encode(lines.splice(0, 10_000).join(""));
    }
    try {
      Deno.renameSync(writeIncoming(this.folder, pieces()), this.#path);
    } finally {
      syncAndTidy(this.folder);
    }
    this.tail = entries.at(-1);
  }

  [Symbol.dispose](): void {
    this.#file?.close();
    this.lock[Symbol.dispose]();
  }
}

function readJournal(path: string): Contents {
  const entries: Entry[] = [];
  const gaps: Gap[] = [];
  const lines = wholeLines(path);
  const header = parseLine<Header>(lines.next().value ?? "");
  if (header?.dropped) gaps.push({ from: null, until: header.dropped });
  let afterDamage = !header;
  for (const text of lines) {
    const line = parseLine<Line>(text);
    const previous = entries.at(-1);
    if (line && (afterDamage || line.after !== (previous?.seq ?? 0))) {
      gaps.push({ from: previous?.at ?? null, until: line });
    }
    if (line) entries.push(line);
    afterDamage = !line;
  }
  if (afterDamage || entries.length === 0) gaps.push({ from: entries.at(-1)?.at ?? null });
  return { entries, gaps, damaged: gaps.length > (header?.dropped ? 1 : 0) };
}

/** A last line with no newline was never reported as written, and is left out. */
function* wholeLines(path: string): Generator<string, undefined> {
  using file = Deno.openSync(path);
  const decoder = new TextDecoder();
  let rest = "";
  for (const piece of readPieces(file)) {
    const lines = (rest + decoder.decode(piece, { stream: true })).split("\n");
    rest = lines.pop()!.slice(-LONGEST_LINE);
    yield* lines;
  }
}

/** A note that cannot be read counts as missing, because the journal is evidence without it. */
function readNote(path: string): Note | undefined {
  try {
    if (!lookAt(path)?.isFile) return undefined;
    using file = Deno.openSync(path);
    return parseFirstLine<Note>(file);
  } catch {
    return undefined;
  }
}

/** Overwrites one sector in place, so that a writer needs the right to this file and not its folder. */
async function writeNote(path: string, next: Note): Promise<true> {
  const found = lookAt(path);
  if (found && !found.isFile) throw new Error(`${path} is not a plain file.`);
  const options = { read: true, write: true, create: true, mode: 0o600 };
  using file = await waitForLock(path, NOTE_PATIENCE, options);
  const held = parseFirstLine<Note>(file);
  if (held?.home === next.home && held.seq > next.seq) return true;
  file.seekSync(0, Deno.SeekMode.Start);
  writeAll(file, encoder.encode(formatLine(next).padEnd(NOTE_SIZE)));
  file.syncSync();
  return true;
}

function parseFirstLine<T>(file: Deno.FsFile): T | undefined {
  return parseLine<T>(readAt(file, 0).split("\n")[0]);
}

function readAt(file: Deno.FsFile, offset: number): string {
  const buffer = new Uint8Array(LONGEST_LINE);
  file.seekSync(offset, Deno.SeekMode.Start);
  return decoder.decode(buffer.subarray(0, file.readSync(buffer) ?? 0));
}

function linesOf(entries: Entry[], after: number): string[] {
  return entries.map((entry, i) => formatLine({ ...entry, after: entries[i - 1]?.seq ?? after }));
}

/** A line is pure ASCII, so that characters and bytes are the same. */
function formatLine(value: object): string {
  const escape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const json = JSON.stringify(value).replace(/[^ -~]/g, escape);
  return `${json} ${checksum(json)}\n`;
}

function parseLine<T>(line: string): T | undefined {
  const json = line.slice(0, -7);
  return json && line === `${json} ${checksum(json)}` ? JSON.parse(json) : undefined;
}
