/** The rows of an import, read ahead so that no transaction ever waits for its input. @module */
import { sha256 } from "@noble/hashes/sha2.js";
import { explain, PeppermillError } from "../../platform/errors.ts";
import { parse } from "../../platform/fields.ts";
import { KeyColumn, type KeysAre } from "./lookalikes.ts";
import { Row } from "./row.ts";
import type { Entry } from "./table.ts";

const MOST_ROWS = 10_000_000;
const MOST_PROBLEMS = 100;
const READ_AHEAD = 10_000;

export type Numbered = Row & { line: number };

export class Input {
  /** Read, and not yet dealt with. */
  readonly rows: Numbered[] = [];
  /** What is wrong, by line. */
  readonly problems = new Map<number, string>();
  count = 0;
  ended = false;
  readonly #table: AsyncIterator<Entry[]>;
  readonly #column: KeyColumn;
  readonly #content = sha256.create();
  #pending?: Promise<IteratorResult<Entry[]>>;

  constructor(table: AsyncIterator<Entry[]>, keysAre?: KeysAre) {
    this.#table = table;
    this.#column = new KeyColumn(keysAre);
  }

  /** Whether there are as many problems as one refusal names. */
  get hasMostProblems(): boolean {
    return this.problems.size >= MOST_PROBLEMS;
  }

  /** Reads until enough rows are at hand or the input ends, and for no longer than `patience`. */
  async fill(patience?: number): Promise<void> {
    const { promise: late, resolve } = Promise.withResolvers<void>();
    const timer = patience === undefined ? undefined : setTimeout(resolve, patience);
    try {
      while (!this.ended && !this.hasMostProblems && this.rows.length < READ_AHEAD) {
        const next = await Promise.race([late, this.#pending ??= this.#table.next()]);
        if (!next) break;
        this.#pending = undefined;
        if (next.done) this.ended = true;
        else this.#add(next.value);
      }
    } finally {
      clearTimeout(timer);
    }
    this.#column.refuseDoubtful();
  }

  /** A digest of all rows, however the file spelled them. Call it once, when the input has ended. */
  digest(): string {
    return this.#content.digest().toHex();
  }

  refusal(): PeppermillError {
    const lines = [...this.problems].sort(([a], [b]) => a - b).slice(0, MOST_PROBLEMS);
    const which = this.hasMostProblems ? "these first errors" : "the above";
    return new PeppermillError(
      "invalid_input",
      lines.map(([, problem]) => problem).join("\n"),
      `Nothing was imported. Mend ${which}, and run it again.`,
    );
  }

  #add(entries: Entry[]): void {
    if ((this.count += entries.length) > MOST_ROWS) {
      throw new PeppermillError(
        "invalid_input",
        `There are over ${MOST_ROWS} rows.`,
        "Split the file.",
      );
    }
    let described = "";
    for (const entry of entries) {
      const { line } = entry;
      if ("problem" in entry) {
        this.problems.set(line, entry.problem);
        continue;
      }
      try {
        const row = parse(Row, this.#column.read(entry.fields, line), `Line ${line}`);
        this.rows.push({ line, ...row });
        described += describe(row);
      } catch (error) {
        this.problems.set(line, explain(error).message);
      }
    }
    this.#content.update(new TextEncoder().encode(described));
  }
}

function describe({ claim, subject, scopes, name, rate, expires }: Row): string {
  return JSON.stringify([claim.lookupId, subject, scopes, name, rate, expires]);
}
